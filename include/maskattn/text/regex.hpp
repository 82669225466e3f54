// Whether a text fits a regular expression that comes from a file.
#pragma once

#include <unicode/regex.h>

#include <string>

#include "maskattn/text/icu.hpp"

namespace maskattn::detail {

/// As Python's `fullmatch`. Throws if the expression is not valid, or backtracks without end.
inline bool matches_whole(const std::string& text, const std::string& expression) {
  constexpr int most_steps = 100;  // of ICU's, each about a millisecond
  UErrorCode status = U_ZERO_ERROR;
  const auto subject = icu::UnicodeString::fromUTF8(text);
  icu::RegexMatcher matcher(icu::UnicodeString::fromUTF8(expression), 0, status);
  require_success(status, "compile the pattern " + expression);
  matcher.setTimeLimit(most_steps, status);
  const bool found = matcher.reset(subject).matches(status) != 0;
  require_success(status, "match the pattern " + expression);
  return found;
}

}  // namespace maskattn::detail
