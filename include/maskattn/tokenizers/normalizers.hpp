// A pretrained tokenizer's first steps, each of which turns a text into another.
#pragma once

#include <unicode/uchar.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/tokenizers/patterns.hpp"
#include "maskattn/tokenizers/stretch.hpp"

namespace maskattn::detail {

inline std::string normalized(std::span<const TextStep> steps, std::string_view text) {
  std::string result;
  run_steps(steps, {text}, [&](const Stretch& stretch) { result = stretch.text; });
  return result;
}

/// The content has the origin of the match's last character.
inline TextStep replacing(Pattern pattern, std::string content) {
  return [pattern = std::move(pattern), content = std::move(content)](const Stretch& whole, OnStretch next) {
    Rewrite rewrite(whole);
    pattern(whole.text, [&](std::size_t start, std::size_t end) {
      rewrite.replace(start, end, "");
      rewrite.replace(end, end, content);
    });
    next(rewrite.finish());
  };
}

inline TextStep stripping(bool left, bool right) {
  return [left, right](const Stretch& whole, OnStretch next) {
    const std::size_t end = right ? before_last_white_space(whole.text) : whole.text.size();
    next(whole.part(left ? std::min(after_white_space(whole.text, 0), end) : 0, end));
  };
}

inline TextStep prepending(std::string prefix) {
  return [prefix = std::move(prefix)](const Stretch& whole, OnStretch next) {
    Rewrite rewrite(whole);
    if (!whole.text.empty()) rewrite.replace(0, 0, prefix);
    next(rewrite.finish());
  };
}

/// `change(character, bytes)` returns whether it replaces the character, by what it has appended to the empty `bytes`.
template <class Change>
void change_characters(const Stretch& whole, OnStretch next, const Change& change) {
  Rewrite rewrite(whole);
  std::string bytes;
  for (std::size_t at = 0; at < whole.text.size();) {
    const std::size_t start = at;
    if (!change(next_character(whole.text, at), bytes)) continue;
    rewrite.replace(start, at, bytes);
    bytes.clear();
  }
  next(rewrite.finish());
}

/// Each character by itself, so a final sigma is like any other.
inline void lower_case_characters(const Stretch& whole, OnStretch next) {
  change_characters(whole, next, [](char32_t c, std::string& bytes) {
    constexpr char32_t dotted_capital_i = 0x130;  // the only one that becomes two
    if (c < 0x80 && (c < 'A' || c > 'Z')) return false;
    const auto lower = static_cast<char32_t>(u_tolower(static_cast<UChar32>(c)));
    if (lower == c) return false;
    append_utf8(bytes, lower);
    if (c == dotted_capital_i) append_utf8(bytes, 0x307);
    return true;
  });
}

/// Accents, and marks that take up space too.
inline void remove_marks(const Stretch& whole, OnStretch next) {
  change_characters(whole, next,
                    [](char32_t c, std::string& /*bytes*/) { return c >= 0x80 && had_category(c, U_GC_M_MASK, 9); });
}

/// BERT's: only the marks that take up no space.
inline void remove_accents(const Stretch& whole, OnStretch next) {
  change_characters(whole, next,
                    [](char32_t c, std::string& /*bytes*/) { return c >= 0x80 && had_category(c, U_GC_MN_MASK); });
}

/// BERT's: drops control characters, and turns any white space into a space.
inline void clean_characters(const Stretch& whole, OnStretch next) {
  change_characters(whole, next, [](char32_t c, std::string& bytes) {
    if (c >= ' ' && c < 0x7F) return false;
    const bool is_layout = c == '\t' || c == '\n' || c == '\r';
    if (!is_layout && (c == 0xFFFD || had_category(c, U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK))) return true;
    if (is_white_space(c)) bytes += ' ';
    return !bytes.empty();
  });
}

/// BERT's: puts spaces round each Chinese character. The ranges are those of Hugging Face's tokenizers.
inline void set_ideographs_apart(const Stretch& whole, OnStretch next) {
  change_characters(whole, next, [](char32_t c, std::string& bytes) {
    const auto in = [c](char32_t first, char32_t last) { return c >= first && c <= last; };
    const bool is_ideograph =
        c >= 0x3400 && (in(0x3400, 0x4DBF) || in(0x4E00, 0x9FFF) || in(0xF900, 0xFAFF) || in(0x20000, 0x2A6DF) ||
                        in(0x2A700, 0x2B81F) || in(0x2B920, 0x2CEAF) || in(0x2F800, 0x2FA1F));
    if (!is_ideograph) return false;
    bytes += ' ';
    append_utf8(bytes, c);
    bytes += ' ';
    return true;
  });
}

}  // namespace maskattn::detail
