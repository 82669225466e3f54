// Exponentials of lanes, tanh and the error function.
#pragma once

#include <cmath>
#include <numbers>

#include "maskattn/backend/cpu/lanes/algebra.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {
namespace simd {

/// Range reduction: exp(x) = 2^n exp(r), with a whole n and |r| <= ln(2) / 2.
struct ReducedExp {
  /// Leaves the biased exponent of 2^(n - 1) in the low bits. 2^n itself would overflow before exp(x) does.
  static constexpr float magic = rounder + 126;

  Floats r;
  Floats rounded;  ///< n + `magic`, for n from -126, which gives zero, to 129, which gives infinity.

  static MASKATTN_INLINE ReducedExp of(Floats x) {
    const Floats rounded = mul_add(x, std::numbers::log2e_v<float>, magic);
    const Floats n = rounded - magic;
    if (has_fma) return {mul_add(n, -std::numbers::ln2_v<float>, x), rounded};
    return {mul_add(n, 2.12194440e-4F, mul_add(n, -0.693359375F, x)), rounded};  // the first product is exact
  }

  MASKATTN_INLINE Floats half_power() const { return Floats::from_bits(rounded.bits() << 23); }

  /// By twice the minimax polynomial with exp(0) = 1, whose relative error is 1e-7.
  MASKATTN_INLINE Floats value() const {
    return half_power() * polynomial(r, 2 * 0.00829027214F, 2 * 0.0418981598F, 2 * 0.166676381F, 2 * 0.499991478F,
                                     2 * 0.999999706F, 2.0F);
  }
};

/// Zero below 2e-38, and so at minus infinity, which is how a softmax hides a key.
MASKATTN_INLINE Floats exp(Floats x) { return ReducedExp::of(clamped(x, -87.5F, 89)).value(); }

/// Exact for an integer.
MASKATTN_INLINE Floats exp2(Floats a) {
  const Floats x = clamped(a, -126, 129);
  const Floats rounded = x + ReducedExp::magic;
  return ReducedExp{(x - (rounded - ReducedExp::magic)) * std::numbers::ln2_v<float>, rounded}.value();
}

/// 2^n expm1(r) + (2^n - 1), in which nothing cancels.
MASKATTN_INLINE Floats expm1(Floats x) {
  const ReducedExp reduced = ReducedExp::of(clamped(x, -20, 89));
  const Floats r = reduced.r;
  const Floats series = polynomial(r, 0.00138709694F, 0.00836645067F, 0.0416674353F, 0.16666545F, 0.49999997F);
  const Floats half = mul_add(reduced.half_power(), mul_add(r * r, series, r), reduced.half_power() - 0.5F);
  return select(abs(x) < 1e-8F, x, half + half);  // keeps -0, and numbers whose half would be flushed to zero
}

MASKATTN_INLINE Floats tanh(Floats x) { return Floats::of(packets::ptanh(x.packet)); }

/// By a minimax rational function, whose relative error is 5e-8. It passes 1 where erf rounds to 1.
MASKATTN_INLINE Floats erf(Floats a) {
  const Floats x = clamped(a, -4.5F, 4.5F);
  const Floats above =
      polynomial(x * x, 2.05008496e-06F, 0.000284883863F, 0.00376565359F, 0.0527488366F, 0.190407276F, 1.12837911F);
  const Floats below =
      polynomial(x * x, 3.80917481e-05F, 0.00116254494F, 0.0149692893F, 0.114109449F, 0.502076805F, 1.0F);
  return clamped(x * above / below, -1, 1);
}

inline Doubles exp(Doubles a) {
  return each_lane([](double x) { return std::exp(x); }, a);
}
inline Doubles exp2(Doubles a) {
  return each_lane([](double x) { return std::exp2(x); }, a);
}
inline Doubles expm1(Doubles a) {
  return each_lane([](double x) { return std::expm1(x); }, a);
}
inline Doubles tanh(Doubles a) {
  return each_lane([](double x) { return std::tanh(x); }, a);
}
inline Doubles erf(Doubles a) {
  return each_lane([](double x) { return std::erf(x); }, a);
}

}  // namespace simd
}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
