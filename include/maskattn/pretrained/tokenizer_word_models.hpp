// Builds the model that a tokenizer.json names: WordPiece, BPE or Unigram.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/pretrained/tokenizer_steps.hpp"
#include "maskattn/tokenizers/bpe.hpp"
#include "maskattn/tokenizers/unigram.hpp"
#include "maskattn/tokenizers/word_piece.hpp"

namespace maskattn::detail {

inline BytePieces byte_pieces_of(const SortedJson& model, const PieceIds& ids) {
  return value_or(model, "byte_fallback", false) ? BytePieces(ids) : BytePieces();
}

inline Unigram unigram_of(const SortedJson& model, const PieceIds& ids) {
  std::vector<Trie::Entry> pieces;
  std::vector<double> scores;
  ids.for_each([&](std::string_view piece, Token id) { pieces.emplace_back(piece, id); });
  require(model.at("vocab").is_array(), "a Unigram model's vocab is not a list of pieces and their scores");
  for (const SortedJson& entry : model["vocab"]) scores.push_back(entry.at(1));
  const Token unknown = model.value("unk_id", SortedJson()).is_null() ? no_token : token_id_from(model["unk_id"]);
  require(unknown < std::ssize(scores), "unk_id lies outside the vocabulary");
  return {Trie(std::move(pieces)), std::move(scores), unknown, byte_pieces_of(model, ids)};
}

inline Bpe bpe_of(const SortedJson& model, const std::shared_ptr<const PieceIds>& ids) {
  require(value_or(model, "dropout", 0.0) == 0, "the model's dropout is not supported");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    require(value_or<std::string>(model, key, "").empty(), "the model's ", key, " is not supported");
  }
  Bpe::Options options{.bytes = byte_pieces_of(model, *ids),
                       .fuses_unknown = value_or(model, "fuse_unk", false),
                       .takes_whole_words = value_or(model, "ignore_merges", false)};
  if (const auto unknown = value_or<std::string>(model, "unk_token", ""); !unknown.empty()) {
    options.unknown = ids->find(unknown).value_or(no_token);
  }
  const SortedJson& merges = model.at("merges");
  require(merges.is_array(), "the merges are not a list");
  Bpe bpe(ids, merges.size(), options);
  for (const SortedJson& merge : merges) {
    if (merge.is_array()) {
      bpe.add_merge(merge.at(0).get_ref<const std::string&>(), merge.at(1).get_ref<const std::string&>());
    } else {
      const std::string_view both = merge.get_ref<const std::string&>();
      bpe.add_merge(both.substr(0, both.find(' ')), both.substr(both.find(' ') + 1));
    }
  }
  return bpe;
}

inline WordPiece word_piece_of(const SortedJson& model, const std::shared_ptr<const PieceIds>& ids) {
  const std::string unknown = model.at("unk_token");
  require(ids->contains(unknown), "the vocabulary has no ", unknown);
  return {ids, model.at("continuing_subword_prefix").get<std::string>(), ids->find(unknown).value_or(no_token),
          token_id_from(model.at("max_input_chars_per_word"))};
}

inline WordModel word_model_of(const SortedJson& model, const std::shared_ptr<const PieceIds>& ids) {
  const std::string type = model.at("type");
  if (type == "WordPiece") return word_piece_of(model, ids);
  if (type == "BPE") return bpe_of(model, ids);
  require(type == "Unigram", "the model ", type, " is not supported");
  return unigram_of(model, *ids);
}

}  // namespace maskattn::detail
