// Logarithms and real powers of lanes.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "maskattn/backend/cpu/lanes/exponentials.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {
namespace simd {

/// Range reduction: x = 2^n (1 + t), where 1 + t lies between sqrt(1/2) and sqrt(2).
template <class S>
struct ReducedLog {
  using L = Lanes<S>;
  static constexpr int fraction_bits = std::numeric_limits<S>::digits - 1;

  L n;
  L t;

  /// n, in the place of a number's exponent.
  static MASKATTN_INLINE typename L::Bits shift_of(L x) {
    return (x.bits() - L(std::numbers::sqrt2_v<S> / 2).bits()) & L(-L::infinity).bits();
  }

  /// Of a normal number above zero.
  static MASKATTN_INLINE ReducedLog of(L x) {
    const auto shift = shift_of(x);
    return {L::converted(__builtin_bit_cast(typename L::Integers, shift) >> fraction_bits),
            L::from_bits(x.bits() - shift) - 1};
  }

  /// Of a denormal number too.
  static MASKATTN_INLINE ReducedLog of_any(L x) {
    const auto is_denormal = x < std::numeric_limits<S>::min();
    const ReducedLog scaled = of(select(is_denormal, x * 0x1p64F, x));
    return {select(is_denormal, scaled.n - 64, scaled.n), scaled.t};
  }
};

/// By a minimax polynomial whose relative error is 3e-8.
MASKATTN_INLINE Floats log(ReducedLog<float> x) {
  const Floats series = long_polynomial(x.t, 0.0873975307F, -0.143100798F, 0.149171442F, -0.165700629F, 0.19962135F,
                                        -0.250017822F, 0.333339483F, -0.499999911F);
  return mul_add(x.n, std::numbers::ln2_v<float>, mul_add(x.t * x.t, series, x.t));
}

/// log2(1 + t) / t, by a minimax polynomial. Times t, its absolute error is 5e-8.
MASKATTN_INLINE Floats log2_slope(Floats t) {
  return long_polynomial(t, -0.145744504F, 0.236890464F, -0.250069066F, 0.286707445F, -0.360087213F, 0.480939445F,
                         -0.721357149F, 1.44269477F);
}

/// The logarithm of x, given what it is if x is finite and above zero.
MASKATTN_INLINE Floats with_limits(Floats x, Floats logarithm) {
  const Floats not_positive = select(x == 0, -Floats::infinity, Floats(std::numeric_limits<float>::quiet_NaN()));
  return select(0 < x, select(x < Floats::infinity, logarithm, x), not_positive);
}

MASKATTN_INLINE Floats log(Floats x) { return with_limits(x, log(ReducedLog<float>::of_any(x))); }

/// 1 + x only chooses n. Then t = x 2^-n - (1 - 2^-n) keeps the digits that the sum has lost.
MASKATTN_INLINE Floats log1p(Floats x) {
  const Floats sum = 1 + x;
  const auto shift = ReducedLog<float>::shift_of(sum);
  const Floats scale = select(sum < 0x1p64F, Floats::from_bits(Floats(1).bits() - shift), 0);
  const Floats t = Floats::from_bits(x.bits() - shift) - (1 - scale);
  return copysign(with_limits(sum, log(ReducedLog<float>{ReducedLog<float>::of(sum).n, t})), x);
}

/// Of a normal number above zero. It is exact for a power of two.
MASKATTN_INLINE Floats log2(Floats x) {
  const auto [n, t] = ReducedLog<float>::of(x);
  return mul_add(log2_slope(t), t, n);
}

/// 2^(b log2(a)), for a >= 0. The rounding errors of the logarithm and of the product would grow with the result's
/// exponent, so they are recovered and applied as a factor.
MASKATTN_INLINE Floats real_power(Floats a, Floats b) {
  const auto [n, t] = ReducedLog<float>::of_any(a);
  const Floats slope = log2_slope(t);
  const Floats logarithm = with_limits(a, mul_add(slope, t, n));
  const Floats exponent = b * logarithm;
  const Floats lost = mul_add(b, mul_add(slope, t, n - logarithm), fma(b, logarithm, -exponent));
  return exp2(exponent) * select(abs(exponent) < 200, mul_add(lost, std::numbers::ln2_v<float>, 1), 1);
}

/// Divides by the power of two that brings a number near 1, and returns its exponent. Zero, infinity and NaN stay.
MASKATTN_INLINE Floats take_exponent(Floats& a) {
  auto biased = __builtin_bit_cast(Floats::Integers, (a.bits() >> 23) & 255);
  biased = biased < 253 ? biased : 253;
  a = a * __builtin_bit_cast(Floats, (254 - biased) << 23);
  return Floats::converted(biased - 127);
}

inline Doubles take_exponent(Doubles& a) {
  const Doubles exponent = each_lane([](double x) { return std::isfinite(x) && x != 0 ? std::logb(x) : 0; }, a);
  const Doubles half = floor(exponent * 0.5);  // 2^-exponent may be out of range
  a = a * exp2(-half) * exp2(half - exponent);
  return exponent;
}

inline Doubles log(Doubles a) {
  return each_lane([](double x) { return std::log(x); }, a);
}
inline Doubles log1p(Doubles a) {
  return each_lane([](double x) { return std::log1p(x); }, a);
}
inline Doubles log2(Doubles a) {
  return each_lane([](double x) { return std::log2(x); }, a);
}
inline Doubles real_power(Doubles a, Doubles b) {
  return each_lane([](double x, double y) { return std::pow(x, y); }, a, b);
}

}  // namespace simd
}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
