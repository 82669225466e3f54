// Reads and writes single fields of a SentencePiece model's file, whose library does not install its protocol buffers.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "maskattn/core/error.hpp"

/// Fields that are appended to a message merge with it: they extend a list, and replace a single value.
namespace maskattn::detail::protobuf {

enum WireType : char { varint = 0, eight_bytes = 1, counted = 2, four_bytes = 5 };

inline std::string as_varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number /= 0x80) bytes += static_cast<char>(0x80 + number % 0x80);
  return bytes + static_cast<char>(number);
}

/// Removes the number from the front of `bytes`.
inline std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0;; shift += 7) {
    require(!bytes.empty() && shift < 64, "a protocol buffer is damaged");
    const std::uint64_t byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= (byte % 0x80) << shift;
    if (byte < 0x80) return number;
  }
}

inline std::string number_field(int field, unsigned value) { return as_varint(field * 8 + varint) + as_varint(value); }

inline std::string float_field(int field, float value) {
  std::string bytes = as_varint(field * 8 + four_bytes);
  for (const unsigned shift : {0U, 8U, 16U, 24U})
    bytes += static_cast<char>(std::bit_cast<std::uint32_t>(value) >> shift);
  return bytes;
}

/// A string, or a nested message.
inline std::string bytes_field(int field, std::string_view content) {
  return (as_varint(field * 8 + counted) + as_varint(content.size())).append(content);
}

/// The content of the last field of this number, as a view into `message`. Empty if there is none.
inline std::string_view find_field(std::string_view message, std::uint64_t field) {
  std::string_view found;
  while (!message.empty()) {
    const std::uint64_t key = take_varint(message);
    std::uint64_t size = key % 8 == four_bytes ? 4 : 8;
    if (key % 8 == counted) size = take_varint(message);
    if (key % 8 == varint) {
      std::string_view rest = message;
      take_varint(rest);
      size = message.size() - rest.size();
    }
    require(size <= message.size(), "a protocol buffer is damaged");
    if (key / 8 == field) found = message.substr(0, size);
    message.remove_prefix(size);
  }
  return found;
}

}  // namespace maskattn::detail::protobuf
