// Base64, in which tokenizer.json holds a table of characters.
#pragma once

#include <string>
#include <string_view>

#include "maskattn/core/error.hpp"

namespace maskattn::detail {

inline constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

inline std::string from_base64(std::string_view text) {
  std::string bytes;
  for (unsigned bits = 0, count = 0; const char digit : text.substr(0, text.find('='))) {
    const std::size_t value = base64_digits.find(digit);
    require(value != std::string_view::npos, "a table is not in base64");
    bits = (bits & 0xFFU) << 6U | static_cast<unsigned>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

inline std::string to_base64(std::string_view bytes) {
  std::string text;
  unsigned bits = 0;
  unsigned count = 0;
  for (const unsigned char byte : bytes) {
    bits = (bits & 0xFFU) << 8U | byte;
    for (count += 8; count >= 6; count -= 6) text += base64_digits[bits >> (count - 6) & 0x3FU];
  }
  if (count > 0) text += base64_digits[bits << (6 - count) & 0x3FU];
  text.append((4 - text.size() % 4) % 4, '=');
  return text;
}

}  // namespace maskattn::detail
