// Sine and cosine, of angles in radians.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {
namespace detail::op {

// In every rule, x is the operand, y is the result and g is the gradient of y.

/// The bounds of a wave between -1 and 1 that has a crest at the angle `crest`. They lie at the ends, unless a crest or
/// a trough is between those.
template <class Op>
MASKATTN_HOST_DEVICE Interval wave_bounds(Interval x, double crest) {
  constexpr double turn = 2 * std::numbers::pi;
  if (std::max(-x.low, x.high) > 1e9) return {-1, 1};  // too few digits are left of the phase
  const auto passes = [&](double angle) { return std::ceil((x.low - angle) / turn) <= (x.high - angle) / turn; };
  const Interval ends = monotone_bounds<Op>(x);
  return {passes(crest + turn / 2) ? -1 : ends.low, passes(crest) ? 1 : ends.high};
}

struct Sin {
  static constexpr const char* name = "sin";
  static constexpr int cost = 20;
  static constexpr bool keeps_zero = true;
  static MASKATTN_INLINE auto value(auto x) { return sin(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * cos(x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return wave_bounds<Sin>(x, std::numbers::pi / 2); }
};

struct Cos {
  static constexpr const char* name = "cos";
  static constexpr int cost = 20;
  static MASKATTN_INLINE auto value(auto x) { return cos(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return -g * sin(x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return wave_bounds<Cos>(x, 0); }
};

}  // namespace detail::op

template <Expression A>
constexpr auto sin(A a) {
  return detail::node<detail::op::Sin>(std::move(a));
}

template <Expression A>
constexpr auto cos(A a) {
  return detail::node<detail::op::Cos>(std::move(a));
}

}  // namespace maskattn
