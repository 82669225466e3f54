// What stands before a word in a text, by the Unicode properties of single characters.
#pragma once

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <string_view>

#include "maskattn/text/icu.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// Whether a word may start right after this text. Symbols count as punctuation. An apostrophe counts only after a
/// space, as it also stands inside words.
inline bool ends_in_punctuation(std::string_view text) {
  char32_t last = 0;
  for (std::size_t position = 0; position < text.size();) last = next_character(text, position);
  const bool joins = (last == U'\'' || last == U'\u2019') && !text.starts_with(' ');
  const bool is_broken = last == invalid_character || last == U'\uFFFD';
  return !joins && !is_broken && (U_GET_GC_MASK(static_cast<UChar32>(last)) & (U_GC_P_MASK | U_GC_S_MASK)) != 0;
}

/// Whether a space or punctuation stands before this word in a text. That is not so in Chinese or Thai, or for ",".
inline bool starts_after_a_break(std::string_view word) {
  std::size_t position = 0;
  const auto first = static_cast<UChar32>(next_character(word, position));
  UErrorCode status = U_ZERO_ERROR;
  const UScriptCode script = uscript_getScript(first, &status);
  require_success(status, "tell a word's script");
  return u_isalnum(first) != 0 && uscript_breaksBetweenLetters(script) == 0;
}

}  // namespace maskattn::detail
