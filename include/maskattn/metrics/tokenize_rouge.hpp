// How ROUGE finds sentences and words: as rouge-score does, or in any script.
#pragma once

#include <unicode/brkiter.h>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/metrics/scripts.hpp"
#include "maskattn/text/normal_forms.hpp"
#include "maskattn/text/sentences.hpp"

namespace maskattn::detail {

bool has_character(std::string_view text, const auto& matches) {
  for (std::size_t position = 0; position < text.size();) {
    if (matches(next_character(text, position))) return true;
  }
  return false;
}

/// Adds a space before each word of Thai and its like that ICU's dictionaries find.
inline std::string with_spaces(std::string_view text) {
  if (!has_character(text, is_southeast_asian)) return std::string(text);
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<icu::BreakIterator> breaks(
      icu::BreakIterator::createWordInstance(icu::Locale::getRoot(), status));
  require_success(status, "load its rules for words");
  breaks->setText(as_icu_text(text).getAlias(), status);
  std::string spaced;
  for (int start = breaks->first(), end = 0; (end = breaks->next()) != icu::BreakIterator::DONE; start = end) {
    const std::string_view word = text.substr(start, end - start);
    spaced.append(has_character(word, is_southeast_asian) ? " " : "").append(word);
  }
  return spaced;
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

/// The runs of letters and numbers, with their marks, in the case-folded text. Each Han or kana character is a word.
/// On ASCII it equals `ascii_words`.
inline std::vector<std::string> unicode_words(std::string_view text) {
  require(valid_utf8_size(text) == text.size(), "not UTF-8");
  // A zero-width space ends a word in Thai and Khmer, but folding would delete it.
  const std::string folded = fold_case(with_spaces(replace_all(text, "\xE2\x80\x8B", " ")));
  std::vector<std::string> words;
  bool in_word = false;
  for (std::size_t position = 0; position < folded.size();) {
    const char32_t c = next_character(folded, position);
    const bool kept = has_category(c, U_GC_L_MASK | U_GC_N_MASK | (in_word ? U_GC_M_MASK : 0));
    const bool alone = is_han(c) || is_kana(c);
    if (kept && (!in_word || alone)) words.emplace_back();
    if (kept) append_utf8(words.back(), c);
    in_word = kept && !alone;
  }
  return words;
}

inline bool has_letters_beyond_ascii(std::string_view text) {
  return has_character(text, [](char32_t c) { return c >= 0x80 && has_category(c, U_GC_L_MASK); });
}

/// Cuts `text` after each newline and, if asked, after each ".", "!" or "?" that has a space on either side.
inline std::vector<std::string_view> cut_at_marks(std::string_view text, bool at_stops) {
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

/// Without `at_stops`, a text's own newlines are trusted. Unicode's rules need capitals, so lower-cased text is cut at
/// every stop.
inline std::vector<std::string_view> rouge_sentences(std::string_view text, std::optional<bool> at_stops) {
  if (at_stops) return cut_at_marks(text, *at_stops);
  if (trimmed_end(text).find('\n') != std::string_view::npos) return cut_at_marks(text, false);
  const auto has = [&](unsigned mask) {
    return has_character(text, [=](char32_t c) { return has_category(c, mask); });
  };
  const bool lower_cased = has(U_GC_LL_MASK) && !has(U_GC_LU_MASK | U_GC_LO_MASK);
  return lower_cased ? cut_at_marks(text, true) : split_sentences(text);
}

}  // namespace maskattn::detail
