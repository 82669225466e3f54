// The characters of UTF-8, and what counts as white space.
#pragma once

#include <unicode/unistr.h>
#include <unicode/utf8.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace maskattn {
namespace detail {

inline constexpr char32_t invalid_character = 0x110000;

constexpr bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80U; }
constexpr bool is_continuation_byte(char byte) { return U8_IS_TRAIL(byte); }

/// Decodes the character at `position` and steps past it. Malformed UTF-8 gives `invalid_character` and a step of 1.
constexpr char32_t next_character(std::string_view text, std::size_t& position) {
  const char* const bytes = text.data();
  std::size_t end = position;
  UChar32 character = 0;
  U8_NEXT(bytes, end, text.size(), character);  // NOLINT(bugprone-inc-dec-in-conditions)
  position = character < 0 ? position + 1 : end;
  return character < 0 ? invalid_character : static_cast<char32_t>(character);
}

inline void append_utf8(std::string& text, char32_t character) {
  std::array<unsigned char, U8_MAX_LENGTH> bytes{};
  std::size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, character);
  text.append(bytes.begin(), bytes.begin() + size);
}

/// How many bytes from the start are valid UTF-8.
constexpr std::size_t valid_utf8_size(std::string_view text) {
  for (std::size_t position = 0; position < text.size();) {
    if (next_character(text, position) == invalid_character) return position - 1;
  }
  return text.size();
}

/// Changes only ASCII letters, whatever the locale.
inline std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

/// Python's `str.isspace`, which the standard metrics split on.
constexpr bool is_space(char32_t c) {
  return (c >= 0x09 && c <= 0x0D) || (c >= 0x1C && c <= 0x20) || c == 0x85 || c == 0xA0 || c == 0x1680 ||
         (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

/// The runs between white space, as views into `text`.
inline std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  std::size_t start = 0;
  for (std::size_t position = 0; position < text.size();) {
    const std::size_t here = position;
    if (!is_space(next_character(text, position))) continue;
    if (here > start) words.push_back(text.substr(start, here - start));
    start = position;
  }
  if (start < text.size()) words.push_back(text.substr(start));
  return words;
}

inline std::string_view trimmed_start(std::string_view text) {
  for (std::size_t size = 0; !text.empty() && is_space(next_character(text, size));) {
    text.remove_prefix(std::exchange(size, 0));
  }
  return text;
}

inline std::string_view trimmed_end(std::string_view text) {
  std::size_t end = 0;
  for (std::size_t position = 0; position < text.size();) {
    if (!is_space(next_character(text, position))) end = position;
  }
  return text.substr(0, end);
}

/// Without the plain spaces at its ends.
inline std::string_view without_padding(std::string_view field) {
  while (field.starts_with(' ')) field.remove_prefix(1);
  while (field.ends_with(' ')) field.remove_suffix(1);
  return field;
}

/// The first `most` fields of a line, without their padding.
inline std::vector<std::string_view> tab_separated(std::string_view line, std::size_t most = std::string_view::npos) {
  std::vector<std::string_view> fields;
  for (std::size_t start = 0; start <= line.size() && fields.size() < most;) {
    const std::size_t end = std::min(line.find('\t', start), line.size());
    fields.push_back(without_padding(line.substr(start, end - start)));
    start = end + 1;
  }
  return fields;
}

/// Replaces each truncated character, and each other byte that is not UTF-8, by U+FFFD.
inline std::string replace_invalid_utf8(std::string_view bytes) {
  std::string text;
  return icu::UnicodeString::fromUTF8(bytes).toUTF8String(text);
}

/// One left-to-right pass; what it writes is not searched again.
inline std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  result.append(text);
  return result;
}

}  // namespace detail

/// Whether UTF-8 `text` is empty or all white space, no-break and zero-width spaces included.
constexpr bool is_blank(std::string_view text) {
  for (std::size_t position = 0; position < text.size();) {
    const char32_t character = detail::next_character(text, position);
    if (!detail::is_space(character) && character != 0x200B && character != 0xFEFF) return false;
  }
  return true;
}

/// The runs between white space in UTF-8 `text`.
inline std::vector<std::string> split_words(std::string_view text) {
  const std::vector<std::string_view> words = detail::split_words(text);
  return {words.begin(), words.end()};
}

}  // namespace maskattn
