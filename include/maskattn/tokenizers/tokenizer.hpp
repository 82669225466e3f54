// The interface behind `Vocabulary`: a SentencePiece model trained by this library, or a pretrained model's tokenizer.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/core/tokens.hpp"

namespace maskattn {

/// The first two are learned from a corpus. The others come with a pretrained model of that family.
enum class Subwords { bpe, unigram, t5, bart, marian };

constexpr auto names(Subwords /*tag*/) {
  return std::to_array<std::string_view>({"bpe", "unigram", "t5", "bart", "marian"});
}

namespace detail {

constexpr bool is_pretrained(Subwords kind) { return kind != Subwords::bpe && kind != Subwords::unigram; }

/// Marian segments its two languages with different models.
enum class TextSide { source, target };

/// Safe to share between threads.
class Tokenizer {
 public:
  struct Facts {
    int size = 0;
    Token unknown = token::unknown;
    Tokens opening{};                            ///< Before every source and target, as BART's <s>.
    std::optional<Subwords> family{};            ///< Of a pretrained one.
    std::map<std::string, std::string> files{};  ///< By name, the bytes that a model's folder needs to hold.
  };

  explicit Tokenizer(Facts given) : facts(std::move(given)) {}
  virtual ~Tokenizer() = default;

  virtual Tokens encode(std::string_view text, TextSide side) const = 0;

  // The ids are below the size.
  virtual std::string decode(std::span<const Token> ids) const = 0;
  virtual std::string piece(Token id) const = 0;

  const Facts facts;
};

}  // namespace detail
}  // namespace maskattn
