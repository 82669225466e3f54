// Which characters belong to scripts that are written without spaces between words.
#pragma once

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include "maskattn/text/characters.hpp"

namespace maskattn::detail {

inline bool is_han(char32_t c) { return c >= 0x2E80 && uscript_hasScript(c, USCRIPT_HAN); }

inline bool is_kana(char32_t c) {
  return c >= 0x2E80 && (uscript_hasScript(c, USCRIPT_HIRAGANA) || uscript_hasScript(c, USCRIPT_KATAKANA));
}

/// Thai, Lao, Khmer, Burmese and their like, where it takes a dictionary to find the words.
inline bool is_southeast_asian(char32_t c) {
  return c >= 0xE00 && unicode_property(c, UCHAR_LINE_BREAK) == U_LB_COMPLEX_CONTEXT;
}

inline bool is_tibetan(char32_t c) { return c >= 0xF00 && uscript_hasScript(c, USCRIPT_TIBETAN); }

}  // namespace maskattn::detail
