// The interface behind `Vocabulary`: a SentencePiece model trained by this library, or a pretrained model's tokenizer.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/core/error.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/tokenizer.hpp"

namespace maskattn {

/// What a pretrained model's unknown token leaves in decoded text: nothing, as in transformers, or U+FFFD.
enum class UnknownToken { omitted, marked };

namespace detail {

/// By name, the bytes of some files.
using FileContents = std::map<std::string, std::string>;

/// Safe to share between threads.
class VocabularyModel {
 public:
  struct Facts {
    int size = 0;
    int used = 0;  ///< One past the last id that has a piece.
    Token unknown = token::unknown;
    Tokens opening{};                  ///< Before every source and target, as BART's <s>.
    std::optional<Subwords> family{};  ///< Of a pretrained one.
    bool byte_level = false;           ///< Its pieces are bytes, each written as some letter.
  };

  explicit VocabularyModel(Facts given) : facts(std::move(given)) {}
  virtual ~VocabularyModel() = default;

  virtual Tokens encode(std::string_view text, TextSide side) const = 0;

  virtual Tokens encode_word(std::string_view word, TextSide side) const {
    return encode(' ' + std::string(word), side);
  }

  // The ids are below the size.
  virtual std::string decode(std::span<const Token> ids) const = 0;
  virtual std::string decode_marking_unknown(std::span<const Token> ids) const { return decode(ids); }
  virtual std::string piece(Token id) const = 0;

  /// What a model's folder needs to hold.
  virtual const FileContents& files() const = 0;

  virtual Tokenizer tokenizer() const { fail("vocabulary: only a pretrained model's has a Tokenizer"); }

  /// One with the same ids that also has pieces for these characters.
  virtual std::shared_ptr<const VocabularyModel> with_characters(const std::set<char32_t>& /*characters*/) const {
    fail("vocabulary: only a pretrained model's takes new characters");
  }

  /// Whether the text survives encoding and decoding, white space apart.
  bool spells(std::string_view text, TextSide side) const {
    return without_spaces(decode(encode(text, side))) == without_spaces(text);
  }

  /// Those of the characters that either side cannot spell.
  std::set<char32_t> lacking(std::set<char32_t> characters) const {
    std::erase_if(characters, [&](char32_t c) {
      std::string twice;  // Marian looks up a run of unknown characters as one piece, so it may find a lone one.
      append_utf8(twice, c);
      append_utf8(twice, c);
      return spells(twice, TextSide::source) && spells(twice, TextSide::target);
    });
    return characters;
  }

  const Facts facts;

 private:
  static std::string without_spaces(std::string_view text) {
    std::string rest;
    for (const std::string_view word : split_words(text)) rest += word;
    return rest;
  }
};

}  // namespace detail
}  // namespace maskattn
