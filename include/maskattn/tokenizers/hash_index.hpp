// Finds an entry of somebody else's list by its hash, in a few bytes for each entry.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace maskattn::detail {

/// Open addressing with linear probing. `matches(place)` says whether that entry of the list has the wanted key.
class HashIndex {
 public:
  static constexpr int none = -1;

  /// For at most this many entries.
  explicit HashIndex(std::size_t entries) : places_(std::bit_ceil(2 * entries + 2), none) {}

  int find(std::uint64_t hash, const auto& matches) const { return places_[slot_of(hash, matches)]; }

  /// Where the entry's place is kept. That is `none` for a new key, until the caller sets it.
  int& place_of(std::uint64_t hash, const auto& matches) { return places_[slot_of(hash, matches)]; }

 private:
  std::size_t slot_of(std::uint64_t hash, const auto& matches) const {
    const std::size_t mask = places_.size() - 1;
    std::size_t slot = (hash * 0x9E3779B97F4A7C15U >> 32U) & mask;  // Fibonacci hashing, so a key may be its own hash
    while (places_[slot] != none && !matches(places_[slot])) slot = (slot + 1) & mask;
    return slot;
  }

  std::vector<int> places_;
};

}  // namespace maskattn::detail
