// The "13a" tokenizer of WMT's mteval-v13a script, as sacreBLEU applies it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// One of the script's two-character substitutions: left to right, and a matched character is not matched again.
/// Puts a space on each side of the pair's character number `mark`.
template <class Matches>
std::string split_pairs(std::string_view text, std::size_t mark, Matches matches) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i + 1 < text.size() && matches(text[i], text[i + 1])) {
      result += mark == 0 ? std::string{' ', text[i], ' ', text[i + 1]} : std::string{text[i], ' ', text[i + 1], ' '};
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

/// Adds the white space that 13a puts between tokens; `split_words` then gives them.
///
///     It's 3.50, not 1,000-odd.   ->   It's 3.50 , not 1,000 - odd .
///
/// Every rule is about ASCII, so working on UTF-8 bytes gives the same result as working on characters.
inline std::string tokenize_13a(std::string_view line) {
  const auto words = split_words(line);
  if (words.empty()) return {};
  std::string text(words.front().begin(), words.back().end());
  text = replace_all(text, "<skipped>", "");
  text = replace_all(text, "-\n", "");
  // The order shows: "&amp;lt;" becomes "<", but "&amp;quot;" stays escaped.
  text = replace_all(text, "&quot;", "\"");
  text = replace_all(text, "&amp;", "&");
  text = replace_all(text, "&lt;", "<");
  text = replace_all(text, "&gt;", ">");

  constexpr std::string_view punctuation = R"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)";
  std::string spaced = " ";
  for (const char c : text) {
    spaced += punctuation.find(c) == std::string_view::npos ? std::string{c} : std::string{' ', c, ' '};
  }
  spaced += ' ';

  const auto digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto stop = [](char c) { return c == '.' || c == ','; };
  spaced = split_pairs(spaced, 1, [&](char a, char b) { return !digit(a) && stop(b); });
  spaced = split_pairs(spaced, 0, [&](char a, char b) { return stop(a) && !digit(b); });
  return split_pairs(spaced, 1, [&](char a, char b) { return digit(a) && b == '-'; });
}

}  // namespace maskattn::detail
