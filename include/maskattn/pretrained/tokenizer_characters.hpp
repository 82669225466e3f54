// Gives a pretrained tokenizer's files a piece for each of some characters.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/pretrained/tokenizer_completion.hpp"

namespace maskattn::detail {

/// They become ordinary pieces, as added tokens would split a word and get spaces round them. They are also taken out
/// of the normaliser's table, which would turn some into others.
class CharacterAdder {
 public:
  CharacterAdder(const TokenizerFolder& folder, int size, const std::set<char32_t>& characters)
      : characters_(characters), description_(folder, size), next_id_(description_.end_of_ids()) {
    for (const char32_t character : characters) append_utf8(pieces_.emplace_back(), character);
    SortedJson& vocabulary = description_.json["model"]["vocab"];
    if (vocabulary.is_array()) {
      extend_scored(vocabulary);
    } else {
      extend_numbered(vocabulary);
    }
    for_each_step(description_.json["normalizer"], "normalizers", [&](const std::string& type, SortedJson& step) {
      if (type != "Precompiled") return;
      SortedJson& map = step.at("precompiled_charsmap");
      map = to_base64(without_characters(from_base64(map.get<std::string>())));
    });
    files = complete_files(folder, description_);
    if (description_.sentencepiece_files.empty()) files.erase("spiece.model");  // It would lack the new pieces.
    for (const std::string& name : description_.sentencepiece_files)
      extend_model(files[name], folder.sentencepiece(name));
  }

  Token end_of_ids() const { return next_id_; }

  FileContents files;

 private:
  std::string without_characters(std::string bytes) const {
    CharacterMap map(std::move(bytes));
    for (const char32_t character : characters_) map.remove(character);
    return map.bytes();
  }

  /// A piece's id is its place, so the added tokens that lie beyond the list enter it first. All get the lowest score
  /// that there is, since the score of an unknown character depends on that.
  void extend_scored(SortedJson& vocabulary) {
    double lowest = 0;
    for (const SortedJson& entry : vocabulary) lowest = std::min(lowest, entry.at(1).get<double>());
    const auto append = [&](const std::string& piece) { vocabulary.push_back(SortedJson::array({piece, lowest})); };
    for (const AddedToken& token : description_.added) {
      if (token.id >= std::ssize(vocabulary)) append(token.text);
    }
    for (const std::string& piece : pieces_) {
      if (!description_.ids->contains(piece)) append(piece);
    }
    next_id_ = static_cast<Token>(vocabulary.size());
  }

  void extend_numbered(SortedJson& vocabulary) {
    for (const AddedToken& token : description_.added) vocabulary.emplace(token.text, token.id);
    for (const std::string& piece : pieces_) {
      if (!vocabulary.contains(piece)) vocabulary[piece] = next_id_++;
    }
  }

  /// `bytes` are the file of `model`.
  void extend_model(std::string& bytes, const SentencePiece& model) const {
    if (const std::string_view map = normalizer_field(bytes, spm_field::character_map); !map.empty()) {
      bytes.replace(map.data() - bytes.data(), map.size(), without_characters(std::string(map)));
    }
    float lowest = 0;
    for (Token id = 0; id < model->GetPieceSize(); ++id) lowest = std::min(lowest, model->GetScore(id));
    for (const std::string& piece : pieces_) {
      if (model->PieceToId(piece) != model->unk_id()) continue;
      bytes += protobuf::bytes_field(spm_field::pieces, protobuf::bytes_field(spm_field::piece_text, piece) +
                                                            protobuf::float_field(spm_field::piece_score, lowest));
    }
  }

  const std::set<char32_t>& characters_;
  std::vector<std::string> pieces_;
  TokenizerDescription description_;
  Token next_id_;
};

}  // namespace maskattn::detail
