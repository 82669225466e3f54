// A stable sort of integer keys, each with the place that it came from. Its time is linear, whatever the keys.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "maskattn/backend/cpu/lanes.hpp"
#include "maskattn/backend/indexing.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The sort keys of a packet of numbers.
template <class S>
struct KeyLanes {
  using L = Lanes<S>;
  using Key = SortKey<S>;
  using Keys = typename VectorOf<Key, L::width>::Type;

  /// Comes after the key of any number.
  static constexpr Key last = std::numeric_limits<Key>::max();

  static MASKATTN_INLINE Keys of(L x, Ranking ranking) { return ranking.key<S>(__builtin_bit_cast(Keys, x)); }
  static MASKATTN_INLINE Keys all(Index value) { return Keys{} + static_cast<Key>(value); }

  /// first, first + 1, ...
  static MASKATTN_INLINE Keys ramp(Index first) { return __builtin_convertvector(numbers(), Keys) + all(first); }

  static MASKATTN_INLINE Keys load(const Key* from) {
    Keys keys;
    std::memcpy(&keys, from, sizeof keys);
    return keys;
  }
  static MASKATTN_INLINE void store(Key* to, Keys keys) { std::memcpy(to, &keys, sizeof keys); }

  static MASKATTN_INLINE bool any_below(Keys keys, Key bound) {
    return !all_lanes(__builtin_bit_cast(typename L::Flags, keys >= bound));
  }

 private:
  static MASKATTN_INLINE auto numbers() { return __builtin_bit_cast(typename L::Vector, L::ramp(0)); }
};

/// A list of keys and their places, with room for whole packets.
template <class S>
class KeyList {
 public:
  using Key = SortKey<S>;

  explicit KeyList(Index capacity) : own_(round_up(capacity, width)), spare_(round_up(capacity, width)) {}

  Key* keys() const { return own_.keys.get(); }
  Token* places() const { return own_.places.get(); }

  /// Sorts the first `count`, whose places are 0, 1, 2, ...
  void number_and_sort(Index count) {
    std::iota(places(), places() + count, 0);
    sort(count);
  }

  void sort(Index count) {
    if (count <= 8 * width) {
      sort_by_rank(count);
    } else {
      sort_by_digits(count);
    }
  }

 private:
  using K = KeyLanes<S>;
  static constexpr Index width = Lanes<S>::width;

  struct Arrays {
    Scratch<Key> keys;
    Scratch<Token> places;

    explicit Arrays(Index count) : keys(count), places(count) {}
  };

  void move_to_spare(Index from, Index to) {
    spare_.keys[to] = own_.keys[from];
    spare_.places[to] = own_.places[from];
  }

  /// Counts for each key how many go before it. That is quadratic, but has no branch to mispredict.
  void sort_by_rank(Index count) {
    for (Index first = 0; first < count; first += width) {
      const auto own = K::load(keys() + first);
      auto rank = K::all(0);
      for (Index j = 0; j < count; ++j) {
        const auto other = K::all(keys()[j]);
        const auto wins_ties = K::all(j) < K::ramp(first) ? other - 1 : other;
        rank = wins_ties < own ? rank + 1 : rank;
      }
      for (Index i = first; i < std::min(count, first + width); ++i) move_to_spare(i, rank[i - first]);
    }
    std::swap(own_, spare_);
  }

  /// A radix sort, from the lowest byte to the highest.
  void sort_by_digits(Index count) {
    constexpr int digits = sizeof(Key);
    const auto digit = [](Key key, int d) {
      return static_cast<std::uint8_t>((key ^ std::numeric_limits<Key>::min()) >> (8 * d));  // negative keys first
    };
    std::array<std::array<std::uint32_t, 256>, digits> counts{};
    for (Index i = 0; i < count; ++i) {
      const Key key = keys()[i];
      MASKATTN_UNROLL for (int d = 0; d < digits; ++d)++ counts[d][digit(key, d)];
    }
    for (int d = 0; d < digits; ++d) {
      auto& next = counts[d];
      if (std::cmp_equal(next[digit(keys()[0], d)], count)) continue;  // all keys share this digit
      std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
      for (Index i = 0; i < count; ++i) move_to_spare(i, next[digit(keys()[i], d)]++);
      std::swap(own_, spare_);
    }
  }

  Arrays own_;
  Arrays spare_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
