// Finds the sentences of a text, by Unicode's rules (UAX #29) and ICU's lists of abbreviations.
#pragma once

#include <unicode/brkiter.h>
#include <memory>
#include <string_view>
#include <vector>

#include "maskattn/text/icu.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// In order, as views into `text`, without the white space between them.
inline std::vector<std::string_view> split_sentences(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<icu::BreakIterator> breaks(
      icu::BreakIterator::createSentenceInstance(icu::Locale::getRoot(), status));
  require_success(status, "load its rules for sentences");
  breaks->setText(as_icu_text(text).getAlias(), status);
  std::vector<std::string_view> sentences;
  for (int start = breaks->first(), end = 0; (end = breaks->next()) != icu::BreakIterator::DONE; start = end) {
    const std::string_view sentence = trimmed_end(trimmed_start(text.substr(start, end - start)));
    if (!sentence.empty()) sentences.push_back(sentence);
  }
  return sentences;
}

}  // namespace maskattn::detail
