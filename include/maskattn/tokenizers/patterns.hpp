// What a tokenizer's steps look for in a text: a string, a class of characters, or a regular expression.
#pragma once

#include <unicode/uchar.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/text/characters.hpp"
#include "maskattn/text/regex.hpp"

namespace maskattn::detail {

/// Takes the offsets of a match's first byte and of its end.
using OnMatch = FunctionRef<void(std::size_t, std::size_t)>;

/// Reports its matches in a text, in order and without overlaps.
using Pattern = std::function<void(std::string_view, OnMatch)>;

/// Unicode's list, which is shorter than Python's.
inline bool is_white_space(char32_t c) { return is_space(c) && (c < 0x1C || c > 0x1F); }

/// Where the white space that starts at `at` ends.
inline std::size_t after_white_space(std::string_view text, std::size_t at) {
  for (std::size_t next = at; next < text.size() && is_white_space(next_character(text, next));) at = next;
  return at;
}

/// Where the white space at the end of the text starts.
inline std::size_t before_last_white_space(std::string_view text) {
  while (ends_with_such(text, is_white_space)) text.remove_suffix(last_bytes(text).size());
  return text.size();
}

/// Whether that version of Unicode lacks the character. Hugging Face's tokenizers has the categories of version 8 and
/// the normal forms of 9, and a model has learned the ids that those give.
inline bool is_newer_than(int version, char32_t c) {
  std::array<std::uint8_t, U_MAX_VERSION_LENGTH> age{};
  u_charAge(static_cast<UChar32>(c), age.data());
  return std::cmp_greater(age[0], version);
}

inline bool had_category(char32_t c, unsigned mask, int version = 8) {
  return has_category(c, mask) && !is_newer_than(version, c);
}

/// In `tokenizers`, every visible ASCII character but letters and digits counts, such as $ and +.
inline bool is_punctuation_or_ascii_symbol(char32_t c) {
  if (c >= 0x80) return had_category(c, U_GC_P_MASK);
  return (c >= '!' && c <= '/') || (c >= ':' && c <= '@') || (c >= '[' && c <= '`') || (c >= '{' && c <= '~');
}

inline Pattern string_pattern(std::string wanted) {
  return [wanted = std::move(wanted)](std::string_view text, OnMatch found) {
    if (wanted.empty()) return;
    for (auto at = text.find(wanted); at != std::string_view::npos; at = text.find(wanted, at + wanted.size())) {
      found(at, at + wanted.size());
    }
  };
}

/// Matches single characters.
template <bool (*IsWanted)(char32_t)>
Pattern character_pattern() {
  return [](std::string_view text, OnMatch found) {
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t start = at;
      if (IsWanted(next_character(text, at))) found(start, at);
    }
  };
}

/// As in Oniguruma, for which tokenizers' patterns are written, ^ and $ match at each line feed.
inline Pattern regex_pattern(const std::string& expression) {
  return [regex = Regex(expression, UREGEX_MULTILINE | UREGEX_UNIX_LINES)](std::string_view text, OnMatch found) {
    regex.for_each_match(text, [&](const Regex::Match& match) { found(match.start, match.end); });
  };
}

}  // namespace maskattn::detail
