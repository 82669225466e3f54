// Finds the sentences of a text, by Unicode's rules (UAX #29), which are first told what each full stop is for.
#pragma once

#include <unicode/brkiter.h>
#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/text/characters.hpp"

namespace maskattn::detail {

/// Whether a list of words with a space round each holds this one, in any case.
inline bool is_listed(std::string_view word, std::string_view list) {
  return list.find(' ' + lower_case(std::string(word)) + ' ') != std::string_view::npos;
}

/// The letters, numerals and inner full stops at the end of a text. No abbreviation is long, so it is at most 16 bytes.
inline std::string_view last_word(std::string_view text) {
  const auto belongs = [](char32_t c) { return c == '.' || is_word_character(c); };
  std::string_view before = text;
  while (text.size() - before.size() < 16 && ends_with_such(before, belongs)) {
    before.remove_suffix(last_bytes(before).size());
  }
  return text.substr(before.size());
}

/// What a full stop before a space is for.
enum class FullStop { ends_sentence, abbreviates, unclear };

/// The language is unknown, so this goes by the shape of the word, and by a few words that are common in Europe.
/// `is_cased` says whether the text uses capitals at all.
inline FullStop use_of_full_stop(std::string_view before, std::string_view after, bool is_cased) {
  constexpr std::string_view within_sentences =
      " approx ca capt col gen gov hon mlle mme prof rep rev sen sra srta evtl inkl sog ";
  constexpr std::string_view anywhere = " a.m p.m al co corp dept etc inc incl jr ltd min max misc sec usw ";
  constexpr std::string_view before_ordinals = " am im vom zum zur beim bis der die das den dem des seit ab ";

  const std::string_view word = last_word(before);
  if (word.empty()) return ends_with_such(before, is_space) ? FullStop::ends_sentence : FullStop::unclear;
  if (word.ends_with('.') || is_listed(word, anywhere)) return FullStop::unclear;
  before.remove_suffix(word.size());
  if (!any_character(word, is_letter)) {
    const bool is_ordinal = word.size() <= 2 && before.ends_with(' ') &&
                            is_listed(last_word(before.substr(0, before.size() - 1)), before_ordinals);
    return is_ordinal ? FullStop::abbreviates : FullStop::unclear;  // as in German: "am 3. Mai"
  }
  const bool stands_alone = !before.ends_with('\'') && !before.ends_with("’") && !before.ends_with("°");
  const bool is_initial = word == last_bytes(word) && word != "I" && word != "i" && stands_alone;
  const bool is_dotted = word.size() > 2 && word[word.size() - 2] == '.';  // "e.g", "U.S"
  const bool lacks_vowels = word.size() <= 4 && std::ranges::all_of(word, is_ascii) && stands_alone &&
                            word.find_first_of("aeiouyAEIOUY0123456789") == std::string_view::npos &&
                            ends_with_such(word, is_lower_case);  // "Mr", "bzw"
  const bool precedes_number = word.size() <= 4 && starts_with_such(after, is_numeral) &&
                               starts_with_such(word, is_upper_case);  // "No. 5", "Jan. 3"
  if (is_initial || is_dotted || lacks_vowels || precedes_number || is_listed(word, within_sentences)) {
    return FullStop::abbreviates;
  }
  return word.size() > 4 || !is_cased ? FullStop::ends_sentence : FullStop::unclear;
}

/// The same bytes, but with each mark that ends no sentence as a comma, and each full stop that surely does as "!".
/// Unicode's rules would end a sentence at "Mr.", and none before a small letter.
inline std::string with_clear_ends(std::string_view text) {
  std::string clear(text);
  const bool is_cased = any_character(text, is_upper_case);
  for (std::size_t at = 0; (at = text.find_first_of(".!?", at)) != std::string_view::npos; ++at) {
    const std::string_view after = text.substr(at + 1);
    if (text[at] == '.') {
      if (!starts_with_such(after, is_space)) continue;
      const FullStop use = use_of_full_stop(text.substr(0, at), trimmed_start(after), is_cased);
      if (use != FullStop::unclear) clear[at] = use == FullStop::ends_sentence ? '!' : ',';
    } else {
      std::size_t closer = 0;  // as in: "Why?" she asked.
      if (starts_with_such(after, is_closer)) next_character(after, closer);
      if (starts_with_such(closer > 0 ? trimmed_start(after.substr(closer)) : after, is_lower_case)) clear[at] = ',';
    }
  }
  return clear;
}

/// In order, as views into `text`, without the white space between them. A line break also ends one.
inline std::vector<std::string_view> split_sentences(std::string_view text) {
  const std::string clear = with_clear_ends(text);
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<icu::BreakIterator> breaks(
      icu::BreakIterator::createSentenceInstance(icu::Locale::getRoot(), status));
  require_success(status, "load its rules for sentences");
  breaks->setText(as_icu_text(clear).getAlias(), status);
  std::vector<std::string_view> sentences;
  for (int start = breaks->first(), end = 0; (end = breaks->next()) != icu::BreakIterator::DONE; start = end) {
    const std::string_view sentence = trimmed_end(trimmed_start(text.substr(start, end - start)));
    if (!sentence.empty()) sentences.push_back(sentence);
  }
  return sentences;
}

}  // namespace maskattn::detail
