// What Unicode says of a character, as far as dividing and joining text depends on it.
#pragma once

#include <unicode/translit.h>
#include <unicode/uchar.h>
#include <memory>
#include <string>
#include <string_view>

#include "maskattn/text/icu.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// Of a text that is not empty.
constexpr char32_t first_character(std::string_view text) {
  std::size_t position = 0;
  return next_character(text, position);
}

/// The bytes of the last character. None if the text is empty.
constexpr std::string_view last_bytes(std::string_view text) {
  std::size_t start = text.empty() ? 0 : text.size() - 1;
  while (start > 0 && is_continuation_byte(text[start])) --start;
  return text.substr(start);
}

/// Whether `test` holds for any character of the text.
bool any_character(std::string_view text, const auto& test) {
  for (std::size_t position = 0; position < text.size();) {
    if (test(next_character(text, position))) return true;
  }
  return false;
}

bool starts_with_such(std::string_view text, const auto& test) { return !text.empty() && test(first_character(text)); }
bool ends_with_such(std::string_view text, const auto& test) { return starts_with_such(last_bytes(text), test); }

inline int unicode_property(char32_t c, UProperty which) {
  return u_getIntPropertyValue(static_cast<UChar32>(c), which);
}

/// Whether its general category is among ICU's `mask`, such as `U_GC_L_MASK` for letters.
inline bool has_category(char32_t c, unsigned mask) { return (U_GET_GC_MASK(c) & mask) != 0; }

inline bool is_letter(char32_t c) { return has_category(c, U_GC_L_MASK); }
inline bool is_lower_case(char32_t c) { return has_category(c, U_GC_LL_MASK); }
inline bool is_upper_case(char32_t c) { return has_category(c, U_GC_LU_MASK); }
inline bool is_numeral(char32_t c) { return has_category(c, U_GC_N_MASK); }
inline bool is_control(char32_t c) { return has_category(c, U_GC_CC_MASK); }
inline bool is_symbol(char32_t c) { return has_category(c, U_GC_S_MASK); }
inline bool is_sentence_end(char32_t c) { return unicode_property(c, UCHAR_S_TERM) != 0; }

inline int script_of(char32_t c) { return unicode_property(c, UCHAR_SCRIPT); }

/// A closing bracket, or any quotation mark.
inline bool is_closer(char32_t c) {
  return has_category(c, U_GC_PE_MASK) || unicode_property(c, UCHAR_QUOTATION_MARK) != 0;
}

/// An emoji, or half of a flag. Not ©, ™ and their like, which are text unless a selector follows them.
inline bool is_emoji(char32_t c) { return unicode_property(c, UCHAR_EMOJI_PRESENTATION) != 0; }

/// An accent, a joiner or a selector, which is part of the character before it.
inline bool extends_character(char32_t c) {
  const int kind = unicode_property(c, UCHAR_GRAPHEME_CLUSTER_BREAK);
  return kind == U_GCB_EXTEND || kind == U_GCB_ZWJ || kind == U_GCB_SPACING_MARK;
}

/// A numeral, or a letter of a script that puts spaces between its words.
inline bool is_word_character(char32_t c) {
  const int kind = unicode_property(c, UCHAR_WORD_BREAK);
  return kind == U_WB_ALETTER || kind == U_WB_HEBREW_LETTER || is_numeral(c);
}

/// Chinese and Japanese punctuation, which includes its own space.
inline bool is_wide_punctuation(char32_t c) {
  const int width = unicode_property(c, UCHAR_EAST_ASIAN_WIDTH);
  return (width == U_EA_WIDE || width == U_EA_FULLWIDTH) && has_category(c, U_GC_P_MASK);
}

/// Whether NFKC would change its meaning, as of ², ½ or ™, and not only its look, as of a ligature or a wide comma.
inline bool form_has_meaning(char32_t c) {
  const int form = unicode_property(c, UCHAR_DECOMPOSITION_TYPE);
  if (form == U_DT_WIDE || form == U_DT_NARROW) return false;
  return form == U_DT_SUPER || form == U_DT_SUB || form == U_DT_FONT || is_numeral(c) || is_symbol(c);
}

/// Latin letters without their accents and strokes, as "Lodz" for "Łódź". Other scripts stay as they are.
inline std::string in_plain_latin(std::string_view text) {
  static const std::unique_ptr<const icu::Transliterator> to_ascii = [] {
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<const icu::Transliterator> made(
        icu::Transliterator::createInstance("Latin-ASCII", UTRANS_FORWARD, status));
    require_success(status, "load its table of Latin letters");
    return made;
  }();
  auto converted = icu::UnicodeString::fromUTF8({text.data(), static_cast<int>(text.size())});
  to_ascii->transliterate(converted);
  std::string result;
  return converted.toUTF8String(result);
}

}  // namespace maskattn::detail
