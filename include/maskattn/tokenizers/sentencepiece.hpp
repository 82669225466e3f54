// A SentencePiece model that takes lines of any length, and the tokenizer that uses one just as it is.
#pragma once

#include <sentencepiece_processor.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/protobuf.hpp"
#include "maskattn/tokenizers/vocabulary_model.hpp"

namespace maskattn::detail {

/// The numbers of the fields in sentencepiece_model.proto.
namespace spm_field {
inline constexpr int pieces = 1, trainer = 2, normalizer = 3;            // of a model
inline constexpr int piece_text = 1, piece_score = 2, piece_type = 3;    // of a piece
inline constexpr int model_type = 3, byte_fallback = 35;                 // of its trainer
inline constexpr int rules_name = 1, character_map = 2, adds_space = 3;  // of its normaliser
}  // namespace spm_field

/// A field of the normaliser in a model's file, as a view into it.
inline std::string_view normalizer_field(std::string_view model, int field) {
  return protobuf::find_field(protobuf::find_field(model, spm_field::normalizer), field);
}

/// The file of the same model, except that it puts no space before a text.
inline std::string without_added_space(const std::string& model) {
  return model + protobuf::bytes_field(spm_field::normalizer, protobuf::number_field(spm_field::adds_space, 0));
}

/// At most `longest` bytes from the start. It ends before a space if it can, or else between two characters.
inline std::string_view first_chunk(std::string_view text, std::size_t longest) {
  if (text.size() <= longest) return text;
  std::size_t cut = text.rfind(' ', longest);
  if (cut == 0 || cut == std::string_view::npos) {
    for (cut = longest; cut > longest - 3 && is_continuation_byte(text[cut]);) --cut;
  }
  return text.substr(0, cut);
}

class SentencePiece {
 public:
  /// `name` begins any error.
  SentencePiece(const std::string& bytes, const std::string& name) { load(models_->usual, bytes, name); }

  const sentencepiece::SentencePieceProcessor* operator->() const { return &models_->usual; }

  /// Calls `use` on each id or, if `Part` is `std::string`, each piece. SentencePiece takes some hundred bytes for a
  /// token, and quadratic time for a run of unknown characters, so it gets a long text in chunks.
  template <class Part, class Use>
  void encode(std::string_view text, const Use& use) const {
    constexpr std::size_t longest = 8192;
    std::vector<Part> parts;
    bool in_unknown_run = false;  // which is one token, even if it spans chunks
    for (bool starts_word = true; !text.empty();) {
      const std::string_view chunk = first_chunk(text, longest);
      const auto status = (starts_word ? models_->usual : within_word()).Encode({chunk.data(), chunk.size()}, &parts);
      if (!status.ok()) fail("encode: ", status.ToString());
      const bool run_goes_on = in_unknown_run && !parts.empty() && is_unknown(parts.front());
      for (std::size_t i = run_goes_on ? 1 : 0; i < parts.size(); ++i) use(parts[i]);
      in_unknown_run = !parts.empty() && is_unknown(parts.back());
      text.remove_prefix(chunk.size());
      starts_word = text.starts_with(' ');
      if (starts_word && adds_space()) text.remove_prefix(1);
    }
  }

 private:
  using Processor = sentencepiece::SentencePieceProcessor;

  struct Models {
    Processor usual;
    Processor within_word;  ///< Loaded only if a word is longer than a chunk.
    std::once_flag loading;
  };

  static void load(Processor& processor, const std::string& bytes, const std::string& name) {
    require(!bytes.empty() && processor.LoadFromSerializedProto(bytes).ok(), name,
            ": not a SentencePiece model, or a damaged one");
  }

  bool is_unknown(Token id) const { return models_->usual.IsUnknown(id); }
  bool is_unknown(const std::string& piece) const { return is_unknown(models_->usual.PieceToId(piece)); }

  bool adds_space() const {
    const std::vector<std::string> pieces = models_->usual.EncodeAsPieces("a");
    return !pieces.empty() && pieces.front().starts_with(space_mark);
  }

  const Processor& within_word() const {
    if (!adds_space()) return models_->usual;
    std::call_once(models_->loading, [&] {
      load(models_->within_word, without_added_space(models_->usual.serialized_model_proto()), "encode");
    });
    return models_->within_word;
  }

  std::shared_ptr<Models> models_ = std::make_shared<Models>();
};

inline constexpr const char* own_vocabulary_file = "vocabulary.model";

/// For a model with rules of its own, such as NFKC, by which it changes the text.
class SentencePieceTokenizer final : public VocabularyModel {
 public:
  explicit SentencePieceTokenizer(SentencePiece model)
      : VocabularyModel({.size = model->GetPieceSize(), .used = model->GetPieceSize()}),
        files_{{own_vocabulary_file, model->serialized_model_proto()}},
        model_(std::move(model)) {}

  Tokens encode(std::string_view text, TextSide /*side*/) const override {
    Tokens tokens;
    model_.encode<Token>(text, [&](Token id) { tokens.push_back(id); });
    return tokens;
  }

  std::string decode(std::span<const Token> ids) const override {
    std::string text;
    const auto status = model_->Decode(Tokens(ids.begin(), ids.end()), &text);
    if (!status.ok()) fail("decode: ", status.ToString());
    return text;
  }

  std::string piece(Token id) const override { return std::string(model_->IdToPiece(id)); }
  const FileContents& files() const override { return files_; }

 private:
  FileContents files_;
  SentencePiece model_;
};

}  // namespace maskattn::detail
