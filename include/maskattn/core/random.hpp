// Counter-based random numbers: a value depends on its key alone, never on which thread asked first.
#pragma once

#include <cmath>
#include <cstdint>
#include <iterator>
#include <numbers>
#include <string_view>
#include <utility>

#include "maskattn/core/attributes.hpp"

namespace maskattn {

/// An immutable stream of random numbers. `fold` derives independent streams, as in `rng.fold("dropout").fold(step)`.
class Rng {
 public:
  constexpr explicit Rng(std::uint64_t seed = 0) : key_(mix<std::uint64_t>(seed + golden)) {}

  constexpr Rng fold(std::uint64_t label) const { return Rng(bits(label)); }
  constexpr Rng fold(std::string_view label) const {
    Rng folded = fold(label.size());
    for (const char c : label) folded = folded.fold(static_cast<unsigned char>(c));
    return folded;
  }

  /// The i-th 64 bits of the stream.
  constexpr std::uint64_t bits(std::uint64_t i = 0) const { return bits_at(i); }

  /// The same, where `Bits` is `std::uint64_t` or a vector of them.
  template <class Bits>
  constexpr Bits bits_at(Bits i) const {
    return mix(key_ + (i + 1) * golden);
  }

  /// In [0, 1).
  constexpr double uniform(std::uint64_t i = 0) const { return static_cast<double>(bits(i) >> 11) * 0x1p-53; }

  /// Mean 0 and variance 1, by the Box-Muller transform. backend/cpu/normal.hpp has its vectorised twin.
  double normal(std::uint64_t i = 0) const {
    return std::sqrt(-2 * std::log(1 - uniform(2 * i))) * std::cos(2 * std::numbers::pi * uniform(2 * i + 1));
  }

  /// The same order with every standard library, which `std::shuffle` does not promise.
  template <class Range>
  void shuffle(Range& items) const {
    for (std::size_t n = std::size(items); n > 1; --n) std::swap(items[n - 1], items[bits(n) % n]);
  }

 private:
  static constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;

  /// SplitMix64's output function (Steele, Lea and Flood 2014).
  template <class Bits>
  static constexpr Bits mix(Bits x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  std::uint64_t key_;
};

/// Zeroes each value with probability `rate` and scales up the rest. The pattern is a function of `rng`, the sentence,
/// the position and the column, so the backward pass replays it and no way of splitting a batch changes it.
struct Dropout {
  double rate = 0;
  Rng rng = Rng();

  constexpr bool active() const { return rate > 0; }
  constexpr double scale() const { return 1 / (1 - rate); }

  /// The seed of one row's pattern. Attention has a row for each head.
  constexpr std::uint32_t row_seed(std::uint64_t row_id, std::ptrdiff_t head = 0) const {
    return static_cast<std::uint32_t>(rng.bits(row_id + (static_cast<std::uint64_t>(head) << 48)));
  }

  /// A value is kept if its `draw` is at least this.
  constexpr std::uint32_t threshold() const { return static_cast<std::uint32_t>(rate * 0x1p24); }

  /// 24 random bits. `Bits` is `std::uint32_t` or a vector of them. The mixer is Wellons's lowbias32.
  template <class Bits>
  static MASKATTN_INLINE Bits draw(Bits seed, Bits column) {
    Bits x = seed + column * 0x9E3779B9U;
    x = (x ^ (x >> 16)) * 0x7FEB352DU;
    x = (x ^ (x >> 15)) * 0x846CA68BU;
    return x >> 8;
  }

  /// What one value is multiplied by: 0 or `scale()`.
  constexpr double factor(std::uint32_t seed, std::ptrdiff_t column) const {
    return !active() || draw(seed, static_cast<std::uint32_t>(column)) >= threshold() ? scale() : 0;
  }
};

}  // namespace maskattn
