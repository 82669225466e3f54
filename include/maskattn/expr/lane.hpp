// The SIMD-like interface that expressions are evaluated against, and its scalar implementation.
#pragma once

#include <cmath>
#include <concepts>

#include "maskattn/core/attributes.hpp"

namespace maskattn::detail {

/// Whether a comparison holds in every lane, or in any. A scalar is one lane.
MASKATTN_INLINE bool all_lanes(bool condition) { return condition; }
MASKATTN_INLINE bool any_lane(bool condition) { return condition; }

/// Numbers that are processed together: a SIMD packet on a CPU, or one thread's scalar on a GPU.
template <class L>
concept LaneType = requires(L x, typename L::Scalar number) {
  L(number);
  { x.front() } -> std::same_as<typename L::Scalar>;
  { -x + x - x* x / x } -> std::same_as<L>;
  { select(x < x, x, x) + select(x <= x, x, x) + select(x == x, x, x) } -> std::same_as<L>;
  { exp2(x) + log2(x) + take_exponent(x) } -> std::same_as<L>;
  { all_lanes(x < x) && any_lane(x < x) } -> std::same_as<bool>;
  { abs(x) + copysign(x, x) + floor(x) + rint(x) + fmod(x, x) + fma(x, x, x) } -> std::same_as<L>;
  { sqrt(x) + reciprocal(x) + real_power(x, x) + exp(x) + expm1(x) + log(x) + log1p(x) } -> std::same_as<L>;
  { sin(x) + cos(x) + tanh(x) + erf(x) } -> std::same_as<L>;
};

struct StandardMath {
  static MASKATTN_INLINE auto exp(auto x) { return std::exp(x); }
  static MASKATTN_INLINE auto reciprocal(auto x) { return 1 / x; }
  static MASKATTN_INLINE auto quotient(auto a, auto b) { return a / b; }
};

/// `Math` lets a kernel substitute its own exp, reciprocal and division.
template <class S, class Math = StandardMath>
struct ScalarLane {
  using Scalar = S;
  using L = ScalarLane;

  S number{};

  ScalarLane() = default;
  MASKATTN_INLINE ScalarLane(S value) : number(value) {}

  /// The first lane's number.
  MASKATTN_INLINE S front() const { return number; }

  friend MASKATTN_INLINE L operator-(L a) { return -a.number; }
  friend MASKATTN_INLINE L operator+(L a, L b) { return a.number + b.number; }
  friend MASKATTN_INLINE L operator-(L a, L b) { return a.number - b.number; }
  friend MASKATTN_INLINE L operator*(L a, L b) { return a.number * b.number; }
  friend MASKATTN_INLINE L operator/(L a, L b) { return Math::quotient(a.number, b.number); }
  friend MASKATTN_INLINE bool operator<(L a, L b) { return a.number < b.number; }
  friend MASKATTN_INLINE bool operator<=(L a, L b) { return a.number <= b.number; }
  friend MASKATTN_INLINE bool operator==(L a, L b) { return a.number == b.number; }
  friend MASKATTN_INLINE L select(bool condition, L a, L b) { return condition ? a : b; }
  friend MASKATTN_INLINE L abs(L a) { return std::abs(a.number); }
  friend MASKATTN_INLINE L copysign(L a, L b) { return std::copysign(a.number, b.number); }
  friend MASKATTN_INLINE L floor(L a) { return std::floor(a.number); }
  friend MASKATTN_INLINE L rint(L a) { return std::rint(a.number); }
  friend MASKATTN_INLINE L fmod(L a, L b) { return std::fmod(a.number, b.number); }
  friend MASKATTN_INLINE L fma(L a, L b, L c) { return std::fma(a.number, b.number, c.number); }
  friend MASKATTN_INLINE L sqrt(L a) { return std::sqrt(a.number); }
  friend MASKATTN_INLINE L exp(L a) { return Math::exp(a.number); }
  friend MASKATTN_INLINE L reciprocal(L a) { return Math::reciprocal(a.number); }
  friend MASKATTN_INLINE L expm1(L a) { return std::expm1(a.number); }
  friend MASKATTN_INLINE L log(L a) { return std::log(a.number); }
  friend MASKATTN_INLINE L log1p(L a) { return std::log1p(a.number); }
  /// For a >= 0.
  friend MASKATTN_INLINE L real_power(L a, L b) { return exp(b * log(a)); }
  friend MASKATTN_INLINE L exp2(L a) { return std::exp2(a.number); }
  friend MASKATTN_INLINE L log2(L a) { return std::log2(a.number); }
  /// Divides by the power of two that brings a number near 1, and returns its exponent. Zero, infinity and NaN stay.
  friend MASKATTN_INLINE L take_exponent(L& a) {
    int exponent = 0;
    if (std::isfinite(a.number)) a.number = 2 * std::frexp(a.number, &exponent);
    return static_cast<S>(exponent - 1);
  }
  friend MASKATTN_INLINE L sin(L a) { return std::sin(a.number); }
  friend MASKATTN_INLINE L cos(L a) { return std::cos(a.number); }
  friend MASKATTN_INLINE L tanh(L a) { return std::tanh(a.number); }
  friend MASKATTN_INLINE L erf(L a) { return std::erf(a.number); }
};

/// Anything with the sign of x, to compare with zero. A number in log form has a cheaper one than itself.
template <class L>
MASKATTN_INLINE L sign_of(L x) {
  return x;
}

/// A constant in every lane, rounded to the lanes' precision.
template <class L>
MASKATTN_INLINE L splat(double value) {
  return L(static_cast<typename L::Scalar>(value));
}

}  // namespace maskattn::detail
