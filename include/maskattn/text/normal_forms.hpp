// Unicode's normal forms and its lower case, from ICU.
#pragma once

#include <unicode/casemap.h>
#include <unicode/normalizer2.h>
#include <string>
#include <string_view>

#include "maskattn/text/icu.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// Leaves a heap of marks on one letter as it is: ordering them takes quadratic time, and no language has 30.
inline std::string normalized(std::string_view text, const icu::Normalizer2* (*load_form)(UErrorCode&)) {
  constexpr std::size_t heap_bytes = 2000;
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* form = load_form(status);
  require_success(status, "load a normal form");
  std::string result;
  icu::StringByteSink sink(&result, static_cast<int>(text.size()));
  std::size_t done = 0;
  for (std::size_t position = 0; position + heap_bytes < text.size();) {
    const std::size_t start = position;
    std::size_t end = start;
    while (end < text.size() && !form->hasBoundaryBefore(next_character(text, position))) end = position;
    if (end - start <= heap_bytes) continue;
    form->normalizeUTF8(0, text.substr(done, start - done), sink, nullptr, status);
    result += text.substr(start, end - start);
    done = end;
  }
  form->normalizeUTF8(0, text.substr(done), sink, nullptr, status);
  require_success(status, "normalise a text");
  return result;
}

/// Unicode's form NFC, where a letter and its accent are one character if there is such a one.
inline std::string to_nfc(std::string_view text) { return normalized(text, icu::Normalizer2::getNFCInstance); }

/// Unicode's NFKC_Casefold, after which "Größe" equals "GRÖSSE" however its "ö" is encoded.
inline std::string fold_case(std::string_view text) {
  return normalized(text, icu::Normalizer2::getNFKCCasefoldInstance);
}

/// In any script, as Python's `str.lower`.
inline std::string unicode_lower_case(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  std::string result;
  icu::StringByteSink sink(&result);
  icu::CaseMap::utf8ToLower("", 0, text, sink, nullptr, status);
  require_success(status, "change a text's case");
  return result;
}

}  // namespace maskattn::detail
