// UTF-8 and UTF-16 decoding, and what counts as white space.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace maskattn {
namespace detail {

inline constexpr char32_t invalid_character = 0x110000;

constexpr bool is_continuation_byte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// Decodes the character at `position` and steps past it. Malformed UTF-8 gives `invalid_character` and a step of 1.
constexpr char32_t next_character(std::string_view text, std::size_t& position) {
  const auto lead = static_cast<unsigned char>(text[position++]);
  if (lead < 0x80) return lead;
  const auto more = static_cast<std::size_t>(std::countl_one(lead) - 1);
  if (more < 1 || more > 3 || more > text.size() - position) return invalid_character;
  char32_t character = lead & (0x3FU >> more);
  for (const char byte : text.substr(position, more)) {
    if (!is_continuation_byte(byte)) return invalid_character;
    character = character << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  constexpr std::array<char32_t, 3> smallest{0x80, 0x800, 0x10000};  // Anything less has a shorter form.
  const bool surrogate = character >= 0xD800 && character <= 0xDFFF;
  if (character < smallest[more - 1] || character >= invalid_character || surrogate) return invalid_character;
  position += more;
  return character;
}

inline void append_utf8(std::string& text, char32_t character) {
  constexpr std::array<unsigned, 4> leads{0x00, 0xC0, 0xE0, 0xF0};
  unsigned more = 0;
  for (const unsigned limit : {0x80U, 0x800U, 0x10000U}) more += character >= limit ? 1 : 0;
  text += static_cast<char>(leads[more] | character >> (6 * more));
  while (more-- > 0) text += static_cast<char>(0x80U | (character >> (6 * more) & 0x3FU));
}

/// Appends the whole characters of UTF-16 `bytes` to `text` and returns how many bytes they took.
/// A lone surrogate is passed on as invalid UTF-8, so that one check serves both encodings.
inline std::size_t append_from_utf16(std::string& text, std::string_view bytes, std::endian order) {
  const auto unit = [&](std::size_t i) -> char32_t {
    const unsigned first = static_cast<unsigned char>(bytes[i]);
    const unsigned second = static_cast<unsigned char>(bytes[i + 1]);
    return order == std::endian::big ? first << 8U | second : second << 8U | first;
  };
  std::size_t used = 0;
  for (; used + 2 <= bytes.size(); used += 2) {
    char32_t character = unit(used);
    if ((character & 0xFC00U) == 0xD800U) {
      if (used + 4 > bytes.size()) break;
      if (const char32_t low = unit(used + 2); (low & 0xFC00U) == 0xDC00U) {
        character = 0x10000U + ((character & 0x3FFU) << 10U | (low & 0x3FFU));
        used += 2;
      }
    }
    append_utf8(text, character);
  }
  return used;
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

/// With one U+FFFD for each character that is cut short, and for each other byte that is not UTF-8.
inline std::string mended_utf8(std::string_view bytes) {
  std::string text;
  for (std::size_t position = 0; position < bytes.size();) {
    const auto lead = static_cast<unsigned char>(bytes[position]);
    const char32_t character = next_character(bytes, position);
    append_utf8(text, character == invalid_character ? 0xFFFD : character);
    int lacking = character == invalid_character && lead <= 0xF4 ? std::countl_one(lead) - 2 : 0;
    for (; lacking > 0 && position < bytes.size() && is_continuation_byte(bytes[position]); --lacking) ++position;
  }
  return text;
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
