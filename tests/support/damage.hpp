// Damage that leaves a file's size as it was.
#pragma once

#include "support/files.hpp"

namespace support {

/// Flips the lowest bit of the byte that lies `from_end` bytes before the file's end.
inline void flip_bit(const std::filesystem::path& path, std::size_t from_end) {
  std::string bytes = read_file(path);
  bytes.at(bytes.size() - from_end) ^= 1;
  write_file(path, bytes);
}

/// Replaces the first `from` in a file by `to`.
inline void replace_in_file(const std::filesystem::path& path, std::string_view from, std::string_view to) {
  std::string bytes = read_file(path);
  write_file(path, bytes.replace(bytes.find(from), from.size(), to));
}

}  // namespace support
