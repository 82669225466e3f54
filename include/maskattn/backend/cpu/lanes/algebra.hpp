// Roots, exact products and polynomials of lanes, from which the other functions are built.
#pragma once

#include <cmath>
#include <concepts>
#include <utility>

#include "maskattn/backend/cpu/lanes/packets.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {
namespace simd {

/// Correctly rounded, which Eigen 3.4's is not on x86: a mask may compare the root of 16 with 4.
#if defined(EIGEN_VECTORIZE_AVX512)
MASKATTN_INLINE Floats sqrt(Floats a) { return Floats::of(_mm512_maskz_sqrt_ps(0xFFFF, a.packet)); }
MASKATTN_INLINE Doubles sqrt(Doubles a) { return Doubles::of(_mm512_maskz_sqrt_pd(0xFF, a.packet)); }
#elif defined(EIGEN_VECTORIZE_AVX)
MASKATTN_INLINE Floats sqrt(Floats a) { return Floats::of(_mm256_sqrt_ps(a.packet)); }
MASKATTN_INLINE Doubles sqrt(Doubles a) { return Doubles::of(_mm256_sqrt_pd(a.packet)); }
#elif defined(EIGEN_VECTORIZE_SSE)
MASKATTN_INLINE Floats sqrt(Floats a) { return Floats::of(_mm_sqrt_ps(a.packet)); }
MASKATTN_INLINE Doubles sqrt(Doubles a) { return Doubles::of(_mm_sqrt_pd(a.packet)); }
#else
template <class S>
MASKATTN_INLINE Lanes<S> sqrt(Lanes<S> a) {
#if defined(__aarch64__)
  return Lanes<S>::of(packets::psqrt(a.packet));
#else
  return each_lane([](S x) { return std::sqrt(x); }, a);
#endif
}
#endif

/// a b + c, where the product is not rounded even without FMA instructions. `mul_add` is faster there.
template <class S>
MASKATTN_INLINE Lanes<S> fma(Lanes<S> a, Lanes<S> b, Lanes<S> c) {
  if constexpr (has_fma) {
    return mul_add(a, b, c);
  } else if constexpr (Lanes<S>::single) {
    using Wide = typename VectorOf<double, Lanes<S>::width>::Type;  // holds the product of two floats
    const Wide product = __builtin_convertvector(a.vector(), Wide) * __builtin_convertvector(b.vector(), Wide);
    const Wide sum = product + __builtin_convertvector(c.vector(), Wide);
    return Lanes<S>::converted(__builtin_convertvector(sum, typename Lanes<S>::Vector));
  } else {
    return each_lane([](S x, S y, S z) { return std::fma(x, y, z); }, a, b, c);
  }
}

/// Exact, and slow. `const` lets the compiler drop a call whose result an adjoint does not use.
template <class S>
[[gnu::const, gnu::cold, gnu::noinline]] Lanes<S> fmod(Lanes<S> a, Lanes<S> b) {
  return each_lane([](S x, S y) { return std::fmod(x, y); }, a, b);
}

/// NaN stays, as the first operand of Eigen's minimum and maximum does.
MASKATTN_INLINE Floats clamped(Floats x, float low, float high) { return smaller(larger(x, low), high); }

/// Horner's rule, from the coefficient of the highest power down.
template <class S>
MASKATTN_INLINE Lanes<S> polynomial(Lanes<S> x, S highest, std::same_as<S> auto... lower) {
  Lanes<S> sum = highest;
  ((sum = mul_add(sum, x, Lanes<S>(lower))), ...);
  return sum;
}

/// The same as two chains, of the even and of the odd powers. A long polynomial then has half the latency.
template <class S>
MASKATTN_INLINE Lanes<S> long_polynomial(Lanes<S> x, S highest, S second, std::same_as<S> auto... lower) {
  const Lanes<S> square = x * x;
  Lanes<S> odd = highest;
  Lanes<S> even = second;
  ((odd = std::exchange(even, mul_add(odd, square, Lanes<S>(lower)))), ...);
  return mul_add(odd, x, even);
}

/// Adding this to a float below 2^22 rounds it to a whole number, which is then in the low bits of the sum.
inline constexpr float rounder = 0x1.8p23F;

}  // namespace simd
}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
