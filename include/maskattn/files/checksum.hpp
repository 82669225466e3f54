// Checksums that tell whether stored bytes have changed. They find accidents, not forgery.
#pragma once

// xxHash is compiled from its header, so it uses the caller's vector instructions and there is nothing to link.
#if !defined(XXH_INLINE_ALL)
#define XXH_INLINE_ALL
#endif
// GCC 12 takes the undefined operands of its own AVX-512 intrinsics for uninitialised variables.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <xxhash.h>
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/core/error.hpp"

static_assert(XXH_VERSION_NUMBER >= 800, "maskattn needs xxHash 0.8 or newer, as XXH3 gave other values before");

namespace maskattn::detail {

inline std::uint64_t hash_bytes(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

/// The XXH3 hash of the hashes of a byte string's pieces, as 16 hex digits. A piece fits a core's cache, and threads
/// can hash one each. Files hold the result, so it must never change.
class Checksum {
 public:
  static constexpr std::size_t piece_bytes = std::size_t{1} << 18U;

  /// No bytes at all make one empty piece.
  static std::size_t count_pieces(std::uint64_t bytes) { return bytes == 0 ? 1 : 1 + (bytes - 1) / piece_bytes; }

  static std::string of_pieces(std::span<const std::uint64_t> hashes) {
    return concat(std::hex, std::setfill('0'), std::setw(16), hash_bytes(std::as_bytes(hashes)));
  }

  static std::string of(std::span<const std::byte> bytes) { return Checksum().add(bytes).text(); }
  static std::string of(std::string_view text) { return of(std::as_bytes(std::span(text))); }

  /// For bytes that come in parts. Where they are cut makes no difference.
  Checksum& add(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const auto part = bytes.first(std::min(bytes.size(), piece_bytes - unfinished_.size()));
      bytes = bytes.subspan(part.size());
      if (part.size() == piece_bytes) {
        hashes_.push_back(hash_bytes(part));
        continue;
      }
      unfinished_.insert(unfinished_.end(), part.begin(), part.end());
      if (unfinished_.size() == piece_bytes) {
        hashes_.push_back(hash_bytes(unfinished_));
        unfinished_.clear();
      }
    }
    return *this;
  }

  std::string text() const {
    std::vector<std::uint64_t> all = hashes_;
    if (all.empty() || !unfinished_.empty()) all.push_back(hash_bytes(unfinished_));
    return of_pieces(all);
  }

 private:
  std::vector<std::uint64_t> hashes_;
  std::vector<std::byte> unfinished_;
};

}  // namespace maskattn::detail
