// Whole division and its remainder, as in NumPy.
#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {
namespace detail::op {

// In every rule, a and b (or x) are the operands, y is the result and g is the gradient of y.

/// floor(a / b), and what that leaves of a. The division may round up to a whole number, as 1 / 0.1 does in single
/// precision. The rest then has the wrong sign, which shows that the quotient is one too high.
template <class L>
struct TrialDivision {
  L quotient;
  L rest;

  MASKATTN_INLINE TrialDivision(L a, L b)
      : quotient(floor(a / b)), rest(select(sign_of(quotient) == 0, a, fma(-quotient, b, a))) {}  // b may be infinite

  MASKATTN_INLINE auto overshoots(L b) const { return sign_of(rest * copysign(L{1}, b)) < 0; }
};

struct FloorDivide {
  static constexpr const char* name = "floor_divide";
  static constexpr int cost = 16;
  static constexpr bool flat = true;
  template <class L>
  static MASKATTN_INLINE L value(L a, L b) {
    const TrialDivision<L> trial(a, b);
    const L quotient = select(trial.overshoots(b), trial.quotient - L{1}, trial.quotient);
    const L not_a_number = splat<L>(std::numeric_limits<double>::quiet_NaN());
    return select(sign_of(b) == 0, trial.quotient,
                  select(abs(a) < splat<L>(Interval::infinity), quotient, not_a_number));
  }
  /// Whether a has whole bounds, and b is one whole number above zero.
  static MASKATTN_HOST_DEVICE bool are_whole(Interval a, Interval b) {
    return b.low == b.high && b.low > 0 && b.has_whole_ends() && a.has_whole_ends();
  }
  /// Rounding cannot carry a quotient past those of whole bounds, so blocks of positions get exact bounds.
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    const Interval quotient = are_whole(a, b) ? Interval{a.low / b.low, a.high / b.low} : Divide::bounds(a, b);
    return {std::floor(quotient.low), std::floor(quotient.high)};
  }
};

struct Remainder {
  static constexpr const char* name = "%";
  static constexpr int cost = 16;
  static constexpr bool keeps_whole = true;
  static constexpr int most_quotients = 0;
  template <class L>
  static MASKATTN_INLINE L value(L a, L b) {
    // From here on the scalar lacks some whole numbers, so the quotient may be off by more than one.
    constexpr auto limit = static_cast<double>(1LL << std::numeric_limits<typename L::Scalar>::digits);
    TrialDivision<L> trial(a, b);
    const auto is_large = splat<L>(limit) <= abs(trial.quotient);
    if (any_lane(is_large)) trial.rest = select(is_large, fmod(a, b), trial.rest);
    return copysign(select(trial.overshoots(b), trial.rest + b, trial.rest), b);
  }
  static MASKATTN_INLINE auto left(auto g, auto... /*a, b, y*/) { return g; }
  static MASKATTN_INLINE auto right(auto g, auto a, auto b, auto /*y*/) { return -g * FloorDivide::value(a, b); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    const Interval times = FloorDivide::bounds(a, b);
    if (!times.known()) return {};
    if (FloorDivide::are_whole(a, b) && std::max(-a.low, a.high) + b.low <= 0x1p24) {  // so nothing is rounded
      return times.low == times.high ? Interval{a.low - times.low * b.low, a.high - times.low * b.low}
                                     : Interval{0, b.low};
    }
    const double rounding = 2e-6 * std::max(-a.low, a.high);
    const Interval any{std::min(b.low, 0.0) - rounding, std::max(b.high, 0.0) + rounding};
    return times.low == times.high ? Subtract::bounds(a, Multiply::bounds(b, times)) : any;
  }
};

}  // namespace detail::op

/// a / b rounded down, as Python's `a // b`. `floor_divide(pos::key, 64)` numbers the blocks of 64 keys.
template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto floor_divide(A a, B b) {
  return detail::node<detail::op::FloorDivide>(std::move(a), std::move(b));
}

/// What `floor_divide` leaves. It has the sign of b, as in Python and unlike `std::remainder`: -1 and 4 give 3.
template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto remainder(A a, B b) {
  return detail::node<detail::op::Remainder>(std::move(a), std::move(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator%(A a, B b) {
  return remainder(std::move(a), std::move(b));
}

}  // namespace maskattn
