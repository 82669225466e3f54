// Reads a tokenizer's pieces, from whichever files hold them, in the form of a tokenizer.json.
#pragma once

#include <algorithm>
#include <memory>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/tokenizer_steps.hpp"

namespace maskattn::detail {

/// T5's <extra_id_0> and so on. `size` is the model's number of tokens.
inline std::vector<std::string> sentinel_tokens(const TokenizerFolder& folder, int size) {
  std::vector<std::string> sentinels;
  folder.blaming("tokenizer_config.json", [&] {
    const int count = std::min(value_or(folder.config, "extra_ids", 100), size);
    for (int i = 0; i < count; ++i) sentinels.push_back(concat("<extra_id_", i, '>'));
  });
  return sentinels;
}

inline SortedJson from_spiece_model(const TokenizerFolder& folder, int size) {
  const SentencePiece model = folder.sentencepiece("spiece.model");
  const std::string& bytes = folder.bytes("spiece.model");
  const auto type = protobuf::find_field(protobuf::find_field(bytes, spm_field::trainer), spm_field::model_type);
  require(type.empty() || type == "\x01" || folder.version == 5 || folder.is_plain_copy,
          (folder.path / "spiece.model").string(), ": a model_type other than unigram is not supported");

  SortedJson json{{"model", {{"type", "Unigram"}, {"unk_id", model->unk_id()}}}};
  SortedJson& pieces = json["model"]["vocab"];
  for (Token id = 0; id < model->GetPieceSize(); ++id) {
    const std::string piece(model->IdToPiece(id));
    pieces.push_back(SortedJson::array({piece, model->GetScore(id)}));
    if (model->IsControl(id) || model->IsUnknown(id)) {
      json["added_tokens"].push_back({{"id", id}, {"content", piece}, {"special", true}, {"normalized", false}});
    }
  }
  const std::vector<std::string> sentinels = sentinel_tokens(folder, size);
  const bool has_sentinels = model->PieceToId("<extra_id_0>") != model->unk_id();
  for (auto each = sentinels.rbegin(); each != sentinels.rend() && !has_sentinels; ++each) {
    pieces.push_back(SortedJson::array({*each, 0.0}));
  }
  if (const std::string_view map = normalizer_field(bytes, spm_field::character_map); !map.empty()) {
    json["normalizer"] = {{"type", "Precompiled"}, {"precompiled_charsmap", to_base64(map)}};
  }
  return json;
}

/// Each must join two of the `pieces` into a third, which tells a damaged file from a good one.
inline SortedJson read_merges(const TokenizerFolder& folder, const SortedJson& pieces) {
  const std::string name = (folder.path / "merges.txt").string();
  SortedJson merges = SortedJson::array();
  std::istringstream lines(folder.text("merges.txt"));
  Index number = 0;
  for (std::string line; std::getline(lines, line);) {
    if ((++number == 1 && line.find("#version") != std::string::npos) || is_blank(line)) continue;
    const auto pair = split_words(line);
    require(pair.size() == 2 && pieces.contains(std::string(pair[0]).append(pair[1])), name, ':', number,
            ": is not two pieces that make one of vocab.json");
    merges.push_back(std::string(pair[0]).append(" ").append(pair[1]));
  }
  require(256 + 2 * merges.size() >= pieces.size(), name, ": is cut short, with ", merges.size(), " merges for the ",
          pieces.size(), " pieces of vocab.json");
  return merges;
}

/// A piece's id is its line.
inline SortedJson read_word_pieces(const TokenizerFolder& folder) {
  SortedJson pieces = SortedJson::object();
  std::istringstream lines(folder.text("vocab.txt"));
  Token id = 0;
  for (std::string line; std::getline(lines, line);) pieces[line.substr(0, before_last_white_space(line))] = id++;
  return pieces;
}

/// Those from which a class can read its pieces, if there is no tokenizer.json.
inline std::vector<std::string> own_files_of(TokenizerClass type) {
  if (type == TokenizerClass::t5) return {"spiece.model"};
  if (has_merges_file(type)) return {"vocab.json", "merges.txt"};
  if (model_of_class(type) == "WordPiece") return {"vocab.txt"};
  return {};
}

/// The name of the file that holds the pieces.
inline std::string file_of_pieces(const TokenizerFolder& folder) {
  if (folder.type == TokenizerClass::marian) return "vocab.json";
  const std::vector<std::string> own = own_files_of(folder.type);
  if (own.empty() || (folder.has("tokenizer.json") && !folder.is_plain_copy)) return "tokenizer.json";
  const auto missing = std::ranges::find_if_not(own, [&](const std::string& name) { return folder.has(name); });
  if (missing == own.end()) return own.front();
  require(folder.has("tokenizer.json"), folder.path.string(), ": has no tokenizer: neither ", *missing,
          " nor tokenizer.json");
  return "tokenizer.json";
}

/// It has a model, and whatever else the `file` holds.
inline SortedJson read_pieces(const TokenizerFolder& folder, const std::string& file, int size) {
  if (file == "spiece.model") return from_spiece_model(folder, size);
  if (file == "tokenizer.json") return folder.json(file);
  SortedJson json;
  json["model"]["vocab"] = file == "vocab.txt" ? read_word_pieces(folder) : folder.json(file);
  if (has_merges_file(folder.type)) json["model"]["merges"] = read_merges(folder, json["model"]["vocab"]);
  return json;
}

/// A Unigram model's vocabulary is a list of pieces and scores. That of the others maps pieces to ids.
inline std::shared_ptr<const PieceIds> ids_of_pieces(const SortedJson& vocabulary) {
  require(vocabulary.is_structured(), "the vocabulary is not an object of pieces and their ids");
  require(!vocabulary.empty(), "the vocabulary is empty");
  const auto ids = std::make_shared<PieceIds>(vocabulary.size());
  if (vocabulary.is_array()) {
    for (Token id = 0; id < std::ssize(vocabulary); ++id)
      ids->add(vocabulary[id].at(0).get_ref<const std::string&>(), id);
  } else {
    for (auto each = vocabulary.begin(); each != vocabulary.end(); ++each) ids->add(each.key(), token_id_from(*each));
  }
  return ids;
}

}  // namespace maskattn::detail
