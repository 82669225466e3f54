// SentencePiece models: as the tokenizer of a model trained by this library, and as the segmenter of T5 and Marian.
#pragma once

#include <sentencepiece_processor.h>

#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/tokenizers/piece_table.hpp"

namespace maskattn::detail {

class SentencePiece {
 public:
  /// `name` begins any error.
  SentencePiece(const std::string& bytes, const std::string& name) {
    require(!bytes.empty() && model_->LoadFromSerializedProto(bytes).ok(), name,
            ": not a SentencePiece model, or a damaged one");
  }

  const sentencepiece::SentencePieceProcessor* operator->() const { return model_.get(); }

  /// `Part` is `Token` for ids, or `std::string` for pieces.
  template <class Part>
  std::vector<Part> encode(std::string_view text) const {
    std::vector<Part> parts;
    const auto status = model_->Encode({text.data(), text.size()}, &parts);
    if (!status.ok()) fail("encode: ", status.ToString());
    return parts;
  }

 private:
  std::shared_ptr<sentencepiece::SentencePieceProcessor> model_ =
      std::make_shared<sentencepiece::SentencePieceProcessor>();
};

inline constexpr const char* own_vocabulary_file = "vocabulary.model";

class SentencePieceTokenizer final : public Tokenizer {
 public:
  explicit SentencePieceTokenizer(SentencePiece model)
      : Tokenizer({.size = model->GetPieceSize(), .files = {{own_vocabulary_file, model->serialized_model_proto()}}}),
        model_(std::move(model)) {}

  Tokens encode(std::string_view text, TextSide /*side*/) const override { return model_.encode<Token>(text); }

  std::string decode(std::span<const Token> ids) const override {
    std::string text;
    const auto status = model_->Decode(Tokens(ids.begin(), ids.end()), &text);
    if (!status.ok()) fail("decode: ", status.ToString());
    return text;
  }

  std::string piece(Token id) const override { return std::string(model_->IdToPiece(id)); }

 private:
  SentencePiece model_;
};

class SentencePieceSegmenter final : public Segmenter {
 public:
  /// With `language_codes`, a leading ">>deu<<" is one piece.
  SentencePieceSegmenter(SentencePiece source, SentencePiece target, bool language_codes)
      : source_(std::move(source)), target_(std::move(target)), language_codes_(language_codes) {}

  std::vector<std::string> segment(std::string_view text, TextSide side) const override {
    const std::size_t close = language_codes_ && text.starts_with(">>") ? text.find("<<") : std::string_view::npos;
    const std::size_t code = close == std::string_view::npos ? 0 : close + 2;
    auto pieces = (side == TextSide::source ? source_ : target_).encode<std::string>(text.substr(code));
    if (code > 0) pieces.emplace(pieces.begin(), text.substr(0, code));
    return pieces;
  }

  std::string text_of(std::string_view pieces) const override {
    return std::string(trimmed_end(trimmed_start(replace_all(pieces, space_mark, " "))));
  }

  std::string piece_of(std::string_view word) const override { return std::string(space_mark).append(word); }

 private:
  static constexpr std::string_view space_mark = "\xE2\x96\x81";

  SentencePiece source_;
  SentencePiece target_;
  bool language_codes_;
};

/// The values are those of SentencePiece's file format.
enum class PieceType : char { normal = 1, unknown = 2, control = 3 };

struct ScoredPiece {
  std::string text;
  float score = 0;
  PieceType type = PieceType::normal;
};

/// The bytes of a unigram model's file, which is a protocol buffer. `character_map` is its normaliser's compiled table.
inline std::string unigram_model(const std::vector<ScoredPiece>& pieces, const std::string& character_map,
                                 bool adds_space) {
  enum Wire : char { number = 0, bytes = 2, four_bytes = 5 };
  const auto key = [](int field, Wire wire) { return std::string(1, static_cast<char>(field * 8 + wire)); };
  const auto nested = [&](int field, const std::string& content) {
    std::string all = key(field, bytes);
    std::size_t size = content.size();
    for (; size >= 0x80; size /= 0x80) all += static_cast<char>(0x80 + size % 0x80);
    return all + static_cast<char>(size) + content;
  };
  std::string model;
  for (const ScoredPiece& piece : pieces) {
    std::string score = key(2, four_bytes);
    for (const unsigned shift : {0U, 8U, 16U, 24U})
      score += static_cast<char>(std::bit_cast<std::uint32_t>(piece.score) >> shift);
    model += nested(1, nested(1, piece.text) + score + key(3, number) + static_cast<char>(piece.type));
  }
  return model + nested(3, nested(2, character_map) + key(3, number) + static_cast<char>(adds_space));
}

}  // namespace maskattn::detail
