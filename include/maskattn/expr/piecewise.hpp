// Functions that are made of straight pieces: the magnitude, rounding and clipping.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {
namespace detail::op {

// In every rule, x is the operand, y is the result and g is the gradient of y.

struct Abs {
  static constexpr const char* name = "abs";
  static constexpr bool keeps_zero = true;
  static constexpr bool keeps_whole = true;
  static MASKATTN_INLINE auto value(auto x) { return abs(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) {
    return select(sign_of(x) < 0, -g, select(0 < sign_of(x), g, {0}));
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) {
    return {std::max(std::max(x.low, -x.high), 0.0), std::max(-x.low, x.high)};
  }
};

struct Floor {
  static constexpr const char* name = "floor";
  static constexpr bool flat = true;
  static MASKATTN_INLINE auto value(auto x) { return floor(x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return {std::floor(x.low), std::floor(x.high)}; }
};

struct Round {
  static constexpr const char* name = "round";
  static constexpr bool flat = true;
  static MASKATTN_INLINE auto value(auto x) { return rint(x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return {std::rint(x.low), std::rint(x.high)}; }
};

}  // namespace detail::op

template <Expression A>
constexpr auto abs(A a) {
  return detail::node<detail::op::Abs>(std::move(a));
}

template <Expression A>
constexpr auto floor(A a) {
  return detail::node<detail::op::Floor>(std::move(a));
}

/// To the nearest whole number. A half goes to the even one, as in NumPy and unlike `std::round`.
template <Expression A>
constexpr auto round(A a) {
  return detail::node<detail::op::Round>(std::move(a));
}

template <Expression A, detail::Operand Low, detail::Operand High>
constexpr auto clip(A a, Low low, High high) {
  return minimum(maximum(std::move(a), std::move(low)), std::move(high));
}

}  // namespace maskattn
