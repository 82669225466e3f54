// GPT-2's view of a text (Radford et al. 2019), which BART shares: words of bytes, each written as a visible letter.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "maskattn/text/characters.hpp"
#include "maskattn/tokenizers/pre_tokenizers.hpp"

namespace maskattn::detail {

/// By byte. A visible Latin-1 character stands for itself, and the other bytes take the characters from U+0100 on.
inline constexpr std::array<char32_t, 256> byte_letters = [] {
  std::array<char32_t, 256> letters{};
  for (char32_t byte = 0, spare = 0x100; byte < 0x100; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    letters[byte] = visible ? byte : spare++;
  }
  return letters;
}();

/// The inverse, with -1 for a character that is no such letter.
inline constexpr std::array<int, 0x200> letter_bytes = [] {
  std::array<int, 0x200> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 0x100; ++byte) bytes[byte_letters[byte]] = byte;
  return bytes;
}();

inline std::string as_byte_letters(std::string_view bytes) {
  std::string letters;
  for (const unsigned char byte : bytes) append_utf8(letters, byte_letters[byte]);
  return letters;
}

/// A piece with any other character is an added token, which stands for itself.
inline std::string from_byte_letters(std::string_view piece) {
  std::string bytes;
  for (std::size_t at = 0; at < piece.size();) {
    const char32_t letter = next_character(piece, at);
    if (letter >= letter_bytes.size() || letter_bytes[letter] < 0) return std::string(piece);
    bytes += static_cast<char>(letter_bytes[letter]);
  }
  return bytes;
}

enum class CharacterKind { letter, number, space, other };

inline CharacterKind kind_of_character(char32_t c) {
  if (c >= 'a' && c <= 'z') return CharacterKind::letter;  // spares most calls to ICU
  if (is_white_space(c)) return CharacterKind::space;
  if (is_letter(c)) return CharacterKind::letter;
  return is_numeral(c) ? CharacterKind::number : CharacterKind::other;
}

/// The bytes of the first word. That is an English contraction, or a run of one kind of character after at most one
/// space. White space leaves its last character to the next word.
inline std::size_t first_pretoken_size(std::string_view text) {
  for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(contraction)) return contraction.size();
  }
  const auto kind_at = [&](std::size_t at) { return kind_of_character(next_character(text, at)); };
  std::size_t end = text.size() > 1 && text.front() == ' ' && kind_at(1) != CharacterKind::space ? 1 : 0;
  const CharacterKind kind = kind_at(end);
  std::size_t last = 0;
  for (; end < text.size() && kind_at(end) == kind; next_character(text, end)) last = end;
  return kind == CharacterKind::space && end < text.size() && last > 0 ? last : end;
}

/// Matches each word.
inline void find_pretokens(std::string_view text, OnMatch found) {
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = start + first_pretoken_size(text.substr(start));
    found(std::exchange(start, end), end);
  }
}

inline void put_space_before(const Stretch& whole, OnStretch next) {
  Rewrite rewrite(whole);
  if (!whole.text.starts_with(' ')) rewrite.replace(0, 0, " ");
  next(rewrite.finish());
}

inline void write_as_byte_letters(const Stretch& word, OnStretch next) {
  Rewrite rewrite(word);
  std::string letter;
  for (std::size_t at = 0; at < word.text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(word.text[at]);
    if (byte < 0x80 && byte_letters[byte] == byte) continue;
    letter.clear();
    append_utf8(letter, byte_letters[byte]);
    rewrite.replace(at, at + 1, letter);
  }
  next(rewrite.finish());
}

}  // namespace maskattn::detail
