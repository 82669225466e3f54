// Whole division and its remainder, for positions and ids.
#pragma once

#include <cmath>
#include <utility>

#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {

namespace detail::op {

/// Exact for whole numbers that the scalar holds: their quotient never rounds up to the next whole number.
struct FloorDivide {
  static constexpr const char* name = "floor_divide";
  static constexpr bool flat = true;
  static MASKATTN_INLINE auto value(auto a, auto b) { return floor(a / b); }
  /// Rounding cannot carry a quotient past those of whole bounds, so blocks of positions get exact bounds.
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    const auto whole = [](double x) { return x == std::floor(x); };
    const bool exact = b.low == b.high && b.low > 0 && whole(b.low) && whole(a.low) && whole(a.high);
    const Interval quotient = exact ? Interval{a.low / b.low, a.high / b.low} : Divide::bounds(a, b);
    return {std::floor(quotient.low), std::floor(quotient.high)};
  }
};

struct Remainder {
  static constexpr const char* name = "%";
  static constexpr bool keeps_whole = true;
  static constexpr int most_quotients = 0;
  static MASKATTN_INLINE auto value(auto a, auto b) { return a - b * floor(a / b); }
  static MASKATTN_INLINE auto left(auto g, auto... /*a, b, y*/) { return g; }
  static MASKATTN_INLINE auto right(auto g, auto a, auto b, auto /*y*/) { return -g * floor(a / b); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    const Interval times = FloorDivide::bounds(a, b);
    if (!times.known()) return {};
    const double rounding = 2e-6 * std::max(-a.low, a.high);
    const Interval any{std::min(b.low, 0.0) - rounding, std::max(b.high, 0.0) + rounding};
    return times.low == times.high ? Subtract::bounds(a, Multiply::bounds(b, times)) : any;
  }
};

}  // namespace detail::op

namespace detail {

template <class E>
concept OfMask = E::kind.domain == Domain::mask;
template <class A, class B>
concept MaskOperands = Operands<A, B> && (OfMask<A> || OfMask<B>);

}  // namespace detail

/// a / b rounded down, as Python's `a // b`. `floor_divide(pos::key, 64)` numbers the blocks of 64 keys.
template <class A, class B>
  requires detail::MaskOperands<A, B>
constexpr auto floor_divide(A a, B b) {
  return detail::node<detail::op::FloorDivide>(std::move(a), std::move(b));
}

/// What `floor_divide` leaves. It has the sign of b, as in Python: the offset -1 gives 3 for `pos::offset % 4`.
template <class A, class B>
  requires detail::MaskOperands<A, B>
constexpr auto operator%(A a, B b) {
  return detail::node<detail::op::Remainder>(std::move(a), std::move(b));
}

}  // namespace maskattn
