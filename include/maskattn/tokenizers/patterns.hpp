// What a tokenizer's steps look for in a text: a string, a class of characters, or a regular expression.
#pragma once

#include <unicode/uchar.h>

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/text/regex.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// Takes the offsets of a match's first byte and of its end.
using OnMatch = FunctionRef<void(std::size_t, std::size_t)>;

/// Reports its matches in a text, in order and without overlaps.
using Pattern = std::function<void(std::string_view, OnMatch)>;

/// Unicode's list, which is shorter than Python's.
inline bool is_white_space(char32_t c) { return is_space(c) && (c < 0x1C || c > 0x1F); }

inline Pattern string_pattern(std::string wanted) {
  return [wanted = std::move(wanted)](std::string_view text, OnMatch found) {
    if (wanted.empty()) return;
    for (auto at = text.find(wanted); at != std::string_view::npos; at = text.find(wanted, at + wanted.size())) {
      found(at, at + wanted.size());
    }
  };
}

/// Matches single characters.
inline Pattern character_pattern(bool (*is_wanted)(char32_t)) {
  return [is_wanted](std::string_view text, OnMatch found) {
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t start = at;
      if (is_wanted(next_character(text, at))) found(start, at);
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
