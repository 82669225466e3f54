// Sine and cosine of lanes.
#pragma once

#include <cmath>
#include <numbers>

#include "maskattn/backend/cpu/lanes/algebra.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {
namespace simd {

/// sin(x - n pi), negated where `rounded`, a whole number plus `rounder`, is odd. n pi is the multiple nearest to x.
MASKATTN_INLINE Floats reduced_sin(Floats x, Floats n, Floats rounded) {
  // Cody and Waite's reduction. Three floats hold 72 bits of pi, so r keeps its digits next to a zero of the sine.
  Floats r = x;
  MASKATTN_UNROLL for (const float part : {0x1.921FB6p1F, -0x1.777A5Cp-24F, -0x1.EE59DAp-49F}) r =
      fma(n, Floats(-part), r);
  const Floats square = r * r;  // the minimax polynomial holds up to 1.72, since rounding may leave n off by one
  const Floats series = polynomial(square, 2.57688112e-06F, -0.000197961053F, 0.00833287835F, -0.166666523F);
  const Floats sine = clamped(mul_add(series * square, r, r), -1, 1);
  return Floats::from_bits(sine.bits() ^ (rounded.bits() << 31));
}

/// From here on the reduction needs more bits of pi, which the standard library has.
inline constexpr float large_angle = 0x1p20F;

/// Replaces the lanes of y whose x is large. `const` lets the compiler drop a call whose result is not used.
template <class F>
[[gnu::const, gnu::cold, gnu::noinline]] Floats with_large_angles(F f, Floats x, Floats y) {
  return each_lane([&](float angle, float fast) { return std::abs(angle) < large_angle ? fast : f(angle); }, x, y);
}

MASKATTN_INLINE Floats sin(Floats x) {
  const Floats rounded = mul_add(abs(x), std::numbers::inv_pi_v<float>, rounder);
  const Floats y = reduced_sin(abs(x), rounded - rounder, rounded) * copysign(Floats(1), x);
  if (all_lanes(abs(x) < large_angle)) return y;
  return with_large_angles([](float angle) { return std::sin(angle); }, x, y);
}

/// cos(x) = sin(x + pi / 2), so n is a whole number less a half.
MASKATTN_INLINE Floats cos(Floats x) {
  const Floats rounded = mul_add(abs(x), std::numbers::inv_pi_v<float>, 0.5F) + rounder;
  const Floats y = reduced_sin(abs(x), (rounded - rounder) - 0.5F, rounded);
  if (all_lanes(abs(x) < large_angle)) return y;
  return with_large_angles([](float angle) { return std::cos(angle); }, x, y);
}

inline Doubles sin(Doubles a) {
  return each_lane([](double x) { return std::sin(x); }, a);
}
inline Doubles cos(Doubles a) {
  return each_lane([](double x) { return std::cos(x); }, a);
}

}  // namespace simd
}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
