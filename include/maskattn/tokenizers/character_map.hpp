// SentencePiece's compiled table of replacements, applied as the "Precompiled" normaliser of tokenizer.json does.
#pragma once

#include <unicode/brkiter.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/text/icu.hpp"
#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/stretch.hpp"

namespace maskattn::detail {

/// The bytes are the size of a double-array trie (Darts-clone), its 32-bit units, and the replacements that it points
/// to.
class CharacterMap {
 public:
  explicit CharacterMap(std::string bytes) : bytes_(std::move(bytes)) {
    require(bytes_.size() >= 8 && word(0) >= 4 && word(0) <= bytes_.size() - 4, "precompiled_charsmap is damaged");
    units_ = word(0) / 4;
  }

  const std::string& bytes() const { return bytes_; }

  /// A grapheme of up to five bytes is replaced as a whole, by the shortest key that it starts with. In a longer one
  /// each character is replaced by itself.
  void operator()(const Stretch& whole, OnStretch next) const {
    const std::string_view text = whole.text;
    Rewrite rewrite(whole);
    std::unique_ptr<icu::BreakIterator> graphemes;  // Few texts need it.
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t start = at;
      next_character(text, at);
      const std::optional<Match> match = shortest_match(text.substr(start, longest_grapheme));
      if (match && at < text.size()) {
        if (!graphemes) graphemes = graphemes_of(text);
        const bool starts_one = graphemes->isBoundary(static_cast<int>(start)) != 0;
        const std::size_t end = starts_one ? graphemes->next() : at;
        if (end - start <= longest_grapheme && match->size <= end - start) at = end;
      }
      if (match && match->size <= at - start) rewrite.replace(start, at, replacement(*match));
    }
    next(rewrite.finish());
  }

  /// From now on this character stays as it is.
  void remove(char32_t character) {
    std::string key;
    append_utf8(key, character);
    const std::optional<Match> match = shortest_match(key);
    if (!match) return;
    char& flags = bytes_[4 * (match->unit + 1) + 1];  // The lowest bit of a unit's second byte is `ends_key`.
    flags = static_cast<char>(flags - 1);
  }

 private:
  static constexpr std::size_t longest_grapheme = 5;
  static constexpr std::uint32_t ends_key = 0x100;
  static constexpr std::uint32_t is_value = 0x80000000;

  struct Match {
    std::size_t size;
    std::size_t unit;  ///< Of its last byte.
  };

  static std::unique_ptr<icu::BreakIterator> graphemes_of(std::string_view text) {
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<icu::BreakIterator> breaks(
        icu::BreakIterator::createCharacterInstance(icu::Locale::getRoot(), status));
    require_success(status, "load its rules for graphemes");
    breaks->setText(as_icu_text(text).getAlias(), status);
    return breaks;
  }

  std::uint32_t word(std::size_t index) const {
    const auto byte = [&](std::size_t i) -> std::uint32_t { return static_cast<unsigned char>(bytes_[4 * index + i]); };
    return byte(0) | byte(1) << 8U | byte(2) << 16U | byte(3) << 24U;
  }

  /// Beyond the trie, one that no byte leads to.
  std::uint32_t unit(std::size_t index) const { return index < units_ ? word(index + 1) : is_value; }

  /// Where a unit's value lies. Its child for a byte is at this index XOR that byte.
  std::size_t children(std::size_t index) const {
    const std::uint32_t bits = unit(index);
    return index ^ (bits >> 10U << ((bits & 0x200U) >> 6U));
  }

  std::optional<Match> shortest_match(std::string_view text) const {
    for (std::size_t index = 0, size = 0; size < text.size() && text[size] != '\0';) {
      const auto byte = static_cast<unsigned char>(text[size++]);
      index = children(index) ^ byte;
      if ((unit(index) & (is_value | 0xFFU)) != byte) break;
      if ((unit(index) & ends_key) != 0) return Match{size, index};
    }
    return std::nullopt;
  }

  std::string_view replacement(const Match& match) const {
    const std::size_t start = 4 * (units_ + 1) + (unit(children(match.unit)) & ~is_value);
    require(start < bytes_.size(), "the tokenizer's precompiled_charsmap is damaged");
    return bytes_.c_str() + start;
  }

  std::string bytes_;
  std::size_t units_ = 0;
};

}  // namespace maskattn::detail
