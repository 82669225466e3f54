// What stands before a word in a text, by the Unicode properties of single characters.
#pragma once

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <string_view>

#include "maskattn/text/characters.hpp"

namespace maskattn::detail {

/// Whether a word may start right after this text. Symbols count as punctuation. An apostrophe counts only after a
/// space, as it also stands inside words.
inline bool ends_in_punctuation(std::string_view text) {
  char32_t last = 0;
  for (std::size_t position = 0; position < text.size();) last = next_character(text, position);
  const bool joins = (last == U'\'' || last == U'\u2019') && !text.starts_with(' ');
  const bool is_broken = last == invalid_character || last == U'\uFFFD';
  return !joins && !is_broken && has_category(last, U_GC_P_MASK | U_GC_S_MASK);
}

/// Whether a space or punctuation stands before this word in a text. That is not so in Chinese or Thai, or for ",".
inline bool starts_after_a_break(std::string_view word) {
  const char32_t first = first_character(word);
  const auto script = static_cast<UScriptCode>(script_of(first));
  return has_category(first, U_GC_L_MASK | U_GC_ND_MASK) && uscript_breaksBetweenLetters(script) == 0;
}

}  // namespace maskattn::detail
