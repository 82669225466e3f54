// Exponentials and logarithms.
#pragma once

#include <utility>

#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {
namespace detail::op {

// In every rule, x is the operand, y is the result and g is the gradient of y.

struct Exp {
  static constexpr const char* name = "exp";
  static constexpr int cost = 12;
  static constexpr bool exponential = true;
  static MASKATTN_INLINE auto value(auto x) { return exp(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return g * y; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return positive_bounds<Exp>(x); }
};

struct Expm1 {
  static constexpr const char* name = "expm1";
  static constexpr int cost = 18;
  static constexpr bool keeps_zero = true;
  static constexpr bool exponential = true;
  static MASKATTN_INLINE auto value(auto x) { return expm1(x); }
  /// Not y + 1, which would be all rounding where y is near -1.
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * exp(x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Expm1>(x); }
};

struct Log {
  static constexpr const char* name = "log";
  static constexpr int cost = 24;
  static MASKATTN_INLINE auto value(auto x) { return log(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g / x; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Log>(x, 1e-6); }
};

struct Log1p {
  static constexpr const char* name = "log1p";
  static constexpr int cost = 28;
  static constexpr bool keeps_zero = true;
  static MASKATTN_INLINE auto value(auto x) { return log1p(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g / (decltype(x){1} + x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Log1p>(x); }
};

}  // namespace detail::op

template <Expression A>
constexpr auto exp(A a) {
  return detail::node<detail::op::Exp>(std::move(a));
}

/// exp(x) - 1, with all its digits near zero.
template <Expression A>
constexpr auto expm1(A a) {
  return detail::node<detail::op::Expm1>(std::move(a));
}

template <Expression A>
constexpr auto log(A a) {
  return detail::node<detail::op::Log>(std::move(a));
}

/// log(1 + x), with all its digits near zero.
template <Expression A>
constexpr auto log1p(A a) {
  return detail::node<detail::op::Log1p>(std::move(a));
}

}  // namespace maskattn
