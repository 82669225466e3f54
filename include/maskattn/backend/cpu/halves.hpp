// Two bf16 numbers in each 32-bit lane, on any instruction set. A bf16 is the upper half of a float.
#pragma once

#include <limits>

#include "maskattn/backend/cpu/lanes.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// To the nearest bf16. NaN stays NaN.
MASKATTN_INLINE Lanes<float> rounded_to_bf16(Lanes<float> x) {
  using L = Lanes<float>;
  const L::Bits rounded = x.bits() + 0x7FFFU + (x.bits() >> 16 & 1U);
  return L::from_bits(
      select(abs(x) <= L(L::infinity), L::from_bits(rounded), std::numeric_limits<float>::quiet_NaN()).bits() &
      0xFFFF0000U);
}

/// Rounds two packets into one of cells.
MASKATTN_INLINE Lanes<float> narrowed(Lanes<float> first, Lanes<float> second) {
  return Lanes<float>::from_bits(rounded_to_bf16(first).bits() >> 16 | rounded_to_bf16(second).bits());
}

/// The numbers in a packet of cells. There are two `Parts` in bf16, and otherwise one.
template <int Parts, class L>
MASKATTN_INLINE L widened(L cells, [[maybe_unused]] int part) {
  if constexpr (Parts == 1) {
    return cells;
  } else {
    return L::from_bits(part == 0 ? cells.bits() << 16 : cells.bits() & 0xFFFF0000U);
  }
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
