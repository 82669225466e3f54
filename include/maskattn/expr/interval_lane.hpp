// Intervals as a lane type. Each operation's adjoint then bounds its own derivative, as it is written.
#pragma once

#include <algorithm>

#include "maskattn/expr/functions.hpp"
#include "maskattn/expr/logic.hpp"

namespace maskattn::detail {

/// It has the functions that adjoints call. An unbounded operand gives an unbounded result.
struct IntervalLane {
  using Scalar = double;
  using L = IntervalLane;

  /// The bounds of a comparison.
  struct Flags {
    Interval truth;
  };

  Interval range;

  IntervalLane(double number) : range{number, number} {}
  explicit IntervalLane(Interval values) : range(values) {}

  double magnitude() const { return range.known() ? std::max(-range.low, range.high) : Interval::infinity; }

  template <class Op>
  static L apply(std::same_as<L> auto... operands) {
    return L((operands.range.known() && ...) ? Op::bounds(operands.range...) : Interval{});
  }
  template <class Power>
  static L power(L a, L b) {
    return apply<Power>(a, b);
  }

  friend L operator-(L a) { return apply<op::Negate>(a); }
  /// Without room for rounding, so that a whole exponent less one is still whole.
  friend L operator+(L a, L b) { return L(Interval{a.range.low + b.range.low, a.range.high + b.range.high}); }
  friend L operator-(L a, L b) { return a + -b; }
  friend L operator*(L a, L b) { return apply<op::Multiply>(a, b); }
  friend L operator/(L a, L b) { return apply<op::Divide>(a, b); }

  friend Flags operator<(L a, L b) { return {apply<op::Less>(a, b).range}; }
  friend Flags operator==(L a, L b) { return {apply<op::Equal>(a, b).range}; }
  friend L select(Flags condition, L a, L b) {
    if (condition.truth.always()) return a;
    return condition.truth.never() ? b : L(hull(a.range, b.range));
  }

  friend L abs(L a) { return apply<op::Abs>(a); }
  friend L copysign(L a, L b) {
    return select(L(0) < b, abs(a), select(b < L(0), -abs(a), L(hull(a.range, (-a).range))));
  }
  friend L floor(L a) { return apply<op::Floor>(a); }
  friend L fma(L a, L b, L c) { return a * b + c; }
  friend L exp(L a) { return apply<op::Exp>(a); }
  friend L log(L a) { return apply<op::Log>(a); }
  friend L sin(L a) { return apply<op::Sin>(a); }
  friend L cos(L a) { return apply<op::Cos>(a); }
  friend L erf(L a) { return apply<op::Erf>(a); }
};

/// A formula's values over a region, and how steep it can be there.
struct Steepness {
  Interval values;
  double slope;  ///< At least the sum of the magnitudes of its derivatives by its leaves, or else NaN.
};

/// Forward-mode differentiation on intervals.
template <class E, class Region>
Steepness steepness(const E& e, const Region& region) {
  using L = IntervalLane;
  if constexpr (!E::kind.differentiable) {
    return {bounds(e, region), 0};
  } else if constexpr (BinaryNode<E>) {
    using Op = typename E::Operation;
    const Steepness a = steepness(e.a, region);
    const Steepness b = steepness(e.b, region);
    const L y = L::apply<Op>(L(a.values), L(b.values));
    double slope = 0;
    if constexpr (decltype(E::a)::kind.differentiable) {
      slope += a.slope * Op::left(L(1), L(a.values), L(b.values), y).magnitude();
    }
    if constexpr (decltype(E::b)::kind.differentiable) {
      slope += b.slope * Op::right(L(1), L(a.values), L(b.values), y).magnitude();
    }
    return {y.range, slope};
  } else if constexpr (UnaryNode<E>) {
    const Steepness a = steepness(e.a, region);
    const L y = L::apply<typename E::Operation>(L(a.values));
    return {y.range, a.slope * E::Operation::adjoint(L(1), L(a.values), y).magnitude()};
  } else {
    return {e.bounds(region), 1};
  }
}

}  // namespace maskattn::detail
