// Arithmetic on expressions. Each operation states its value, its adjoints and its bounds, once, for every backend.
#pragma once

#include "maskattn/expr/node.hpp"

namespace maskattn {
namespace detail::op {

/// The bounds of a monotone function. `error` covers the absolute error of an approximation to a rising one.
template <class Op>
MASKATTN_HOST_DEVICE Interval monotone_bounds(Interval x, double error = 0) {
  using L = ScalarLane<double>;
  return Interval::rounded(Op::value(L(x.low)).number - error, Op::value(L(x.high)).number + error);
}

/// The same for one that is positive, also where double precision would round it to zero.
template <class Op>
MASKATTN_HOST_DEVICE Interval positive_bounds(Interval x, double error = 0) {
  const Interval y = monotone_bounds<Op>(x, error);
  return {y.low, std::max(y.high, 1e-37)};
}

// In every rule, a and b (or x) are the operands, y is the result and g is the gradient of y.

struct Negate {
  static constexpr const char* name = "-";
  static constexpr bool keeps_zero = true;
  static constexpr bool keeps_whole = true;
  static MASKATTN_INLINE auto value(auto x) { return -x; }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto /*y*/) { return -g; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return {-x.high, -x.low}; }
};

struct Add {
  static constexpr const char* name = "+";
  static constexpr bool keeps_whole = true;
  static MASKATTN_INLINE auto value(auto a, auto b) { return a + b; }
  static MASKATTN_INLINE auto left(auto g, auto... /*a, b, y*/) { return g; }
  static MASKATTN_INLINE auto right(auto g, auto... /*a, b, y*/) { return g; }
  /// Rounding cannot carry a sum past a bound that is a small whole number.
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    const Interval sum{a.low + b.low, a.high + b.high};
    const bool exact = a.has_whole_ends() && b.has_whole_ends() && std::max(-sum.low, sum.high) <= 0x1p24;
    return exact ? sum : Interval::rounded(sum.low, sum.high);
  }
};

struct Subtract {
  static constexpr const char* name = "-";
  static constexpr bool keeps_whole = true;
  static MASKATTN_INLINE auto value(auto a, auto b) { return a - b; }
  static MASKATTN_INLINE auto left(auto g, auto... /*a, b, y*/) { return g; }
  static MASKATTN_INLINE auto right(auto g, auto... /*a, b, y*/) { return -g; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) { return Add::bounds(a, Negate::bounds(b)); }
};

struct Multiply {
  static constexpr const char* name = "*";
  static constexpr bool multiplies = true;
  static constexpr bool keeps_whole = true;
  static constexpr bool keeps_truth = true;
  static MASKATTN_INLINE auto value(auto a, auto b) { return a * b; }
  static MASKATTN_INLINE auto left(auto g, auto /*a*/, auto b, auto /*y*/) { return g * b; }
  static MASKATTN_INLINE auto right(auto g, auto a, auto /*b*/, auto /*y*/) { return g * a; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    const auto times = [&](double x) {
      return Interval{std::min(x * b.low, x * b.high), std::max(x * b.low, x * b.high)};
    };
    const Interval product = hull(times(a.low), times(a.high));
    return Interval::rounded(product.low, product.high);
  }
};

struct Divide {
  static constexpr const char* name = "/";
  static constexpr int cost = 6;
  static constexpr bool divides = true;
  static MASKATTN_INLINE auto value(auto a, auto b) { return a / b; }
  static MASKATTN_INLINE auto left(auto g, auto /*a*/, auto b, auto /*y*/) { return g / b; }
  static MASKATTN_INLINE auto right(auto g, auto /*a*/, auto b, auto y) { return -(g / b) * y; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    return b.contains(0) ? Interval{} : Multiply::bounds(a, {1 / b.high, 1 / b.low});
  }
};

/// The same, where the operands look as if they might be meant for whole division.
struct DivideByInteger : Divide {
  static constexpr bool by_integer = true;
};

/// A tie sends the gradient to the left operand. NaN propagates: both comparisons fail, and a + b is returned.
/// False for NaN. For a constant the test leaves the loop.
MASKATTN_INLINE auto is_number(auto x) { return x <= x; }  // NOLINT(misc-redundant-expression)

struct Maximum {
  static constexpr const char* name = "maximum";
  static constexpr bool chooses = true;
  static constexpr bool keeps_whole = true;
  static constexpr bool keeps_truth = true;
  static MASKATTN_INLINE auto value(auto a, auto b) { return select(is_number(b), select(a < b, b, a), b); }
  static MASKATTN_INLINE auto left(auto g, auto a, auto b, auto /*y*/) { return select(a < b, {0}, g); }
  static MASKATTN_INLINE auto right(auto g, auto a, auto b, auto /*y*/) { return select(a < b, g, {0}); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  }
};

struct Minimum {
  static constexpr const char* name = "minimum";
  static constexpr bool chooses = true;
  static constexpr bool keeps_whole = true;
  static constexpr bool keeps_truth = true;
  static MASKATTN_INLINE auto value(auto a, auto b) { return select(is_number(b), select(b < a, b, a), b); }
  static MASKATTN_INLINE auto left(auto g, auto a, auto b, auto /*y*/) { return select(b < a, {0}, g); }
  static MASKATTN_INLINE auto right(auto g, auto a, auto b, auto /*y*/) { return select(b < a, g, {0}); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  }
};

}  // namespace detail::op

template <Expression A>
constexpr auto operator-(A a) {
  return detail::node<detail::op::Negate>(std::move(a));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator+(A a, B b) {
  return detail::node<detail::op::Add>(std::move(a), std::move(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator-(A a, B b) {
  return detail::node<detail::op::Subtract>(std::move(a), std::move(b));
}

/// Element by element. The matrix product is `matmul`.
template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator*(A a, B b) {
  return detail::node<detail::op::Multiply>(std::move(a), std::move(b));
}

/// It keeps the fraction, even of two positions. `floor_divide` rounds down.
template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator/(A a, B b) {
  constexpr bool of_integers = std::integral<B> && requires { requires A::kind.whole && !A::kind.differentiable; };
  using Op = std::conditional_t<of_integers, detail::op::DivideByInteger, detail::op::Divide>;
  return detail::node<Op>(std::move(a), std::move(b));
}

/// Named as in NumPy, so that it cannot clash with `std::max`.
template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto maximum(A a, B b) {
  return detail::node<detail::op::Maximum>(std::move(a), std::move(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto minimum(A a, B b) {
  return detail::node<detail::op::Minimum>(std::move(a), std::move(b));
}

}  // namespace maskattn
