// How ROUGE finds sentences and words: as rouge-score does, or in any script.
#pragma once

#include <utf8proc.h>

#include <cstddef>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// The first letter of the character's general category: L for letters, M for marks, N for numbers, and so on.
inline char general_category(char32_t c) { return *utf8proc_category_string(static_cast<utf8proc_int32_t>(c)); }

/// Han and kana, which are written without spaces.
constexpr bool is_word_by_itself(char32_t c) {
  return (c >= 0x3040 && c <= 0x30FF) || (c >= 0x3400 && c <= 0x9FFF) || (c >= 0xF900 && c <= 0xFAFF) ||
         (c >= 0x20000 && c <= 0x3FFFF);
}

/// Unicode's NFKC_Casefold, after which "Größe" equals "GRÖSSE" however its "ö" is encoded.
inline std::string fold_case(std::string_view text) {
  constexpr int steps = UTF8PROC_STABLE | UTF8PROC_COMPAT | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  utf8proc_uint8_t* folded = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &folded,
                                 static_cast<utf8proc_option_t>(steps));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(folded, std::free);
  if (size < 0) fail(utf8proc_errmsg(size));
  return {folded, folded + size};
}

/// The runs of a-z and 0-9 in the lower-cased text: "Größe 3.5" gives "gr", "e", "3" and "5".
inline std::vector<std::string> ascii_words(std::string_view text) {
  // The only other characters that Python lower-cases into ASCII: the kelvin sign, and I with a dot, which keeps it.
  std::string spaced = replace_all(replace_all(text, "\xE2\x84\xAA", "k"), "\xC4\xB0", "i ");
  for (char& c : spaced) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
    if ((c < 'a' || c > 'z') && (c < '0' || c > '9')) c = ' ';
  }
  const auto words = split_words(spaced);
  return {words.begin(), words.end()};
}

/// The runs of letters and numbers, with their marks, in the case-folded text. On ASCII it equals `ascii_words`.
inline std::vector<std::string> unicode_words(std::string_view text) {
  // A zero-width space ends a word in Thai and Khmer, but folding would delete it.
  const std::string folded = fold_case(replace_all(text, "\xE2\x80\x8B", " "));
  std::vector<std::string> words;
  bool in_word = false;
  for (std::size_t position = 0; position < folded.size();) {
    const char32_t c = next_character(folded, position);
    const char category = general_category(c);
    const bool kept = category == 'L' || category == 'N' || (category == 'M' && in_word);
    if (kept && (!in_word || is_word_by_itself(c))) words.emplace_back();
    if (kept) append_utf8(words.back(), c);
    in_word = kept && !is_word_by_itself(c);
  }
  return words;
}

inline bool has_letters_beyond_ascii(std::string_view text) {
  for (std::size_t position = 0; position < text.size();) {
    if (const char32_t c = next_character(text, position); c >= 0x80 && general_category(c) == 'L') return true;
  }
  return false;
}

/// Cuts `text` after each newline and, if asked, after each ".", "!" or "?" that has a space on either side.
inline std::vector<std::string_view> rouge_sentences(std::string_view text, bool at_stops) {
  std::vector<std::string_view> sentences;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool stop = at_stops && (text[i] == '.' || text[i] == '!' || text[i] == '?');
    if (i + 1 == text.size() || text[i] == '\n' || (stop && (text[i + 1] == ' ' || text.substr(0, i).ends_with(' ')))) {
      sentences.push_back(text.substr(start, i + 1 - start));
      start = i + 1;
    }
  }
  return sentences;
}

}  // namespace maskattn::detail
