// Functions of one expression: powers, exponentials and the usual activations.
#pragma once

#include <cmath>
#include <numbers>

#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {
namespace detail::op {

// In every rule, x is the operand, y is the result and g is the gradient of y.

/// The bounds of a non-decreasing function. `error` covers the absolute error of a vectorised approximation.
template <class Op>
MASKATTN_HOST_DEVICE Interval monotone_bounds(Interval x, double error = 0) {
  using L = ScalarLane<double>;
  return Interval::rounded(Op::value(L(x.low)).number - error, Op::value(L(x.high)).number + error);
}

struct Abs {
  static constexpr const char* name = "abs";
  static MASKATTN_INLINE auto value(auto x) { return abs(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto y) { return select(x < y, -g, select(-x < y, g, {0})); }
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

struct Square {
  static constexpr const char* name = "square";
  static MASKATTN_INLINE auto value(auto x) { return x * x; }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * (x + x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Square>(Abs::bounds(x)); }
};

struct Sqrt {
  static constexpr const char* name = "sqrt";
  static MASKATTN_INLINE auto value(auto x) { return sqrt(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return g / (y + y); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Sqrt>(x); }
};

struct Exp {
  static constexpr const char* name = "exp";
  static MASKATTN_INLINE auto value(auto x) { return exp(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return g * y; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Exp>(x); }
};

struct Log {
  static constexpr const char* name = "log";
  static MASKATTN_INLINE auto value(auto x) { return log(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g / x; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Log>(x, 1e-6); }
};

/// a to the power b. If a is negative, b must be an integer.
struct Power {
  static constexpr const char* name = "pow";
  template <class L>
  static MASKATTN_INLINE L value(L a, L b) {
    const L half = b * L{0.5};
    const L sign = select(floor(half) == half, {1}, select(floor(b) == b, {-1}, sqrt(a)));
    return select(b == L{0}, {1}, exp(b * log(abs(a))) * select(a < L{0}, sign, {1}));
  }
  static MASKATTN_INLINE auto left(auto g, auto a, auto b, auto /*y*/) {
    return select(b == decltype(b){0}, {0}, g * b * value(a, b - decltype(b){1}));
  }
  static MASKATTN_INLINE auto right(auto g, auto a, auto /*b*/, auto y) {
    return select(y == decltype(y){0}, {0}, g * y * log(a));
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    return a.low > 0 ? Exp::bounds(Multiply::bounds(b, Log::bounds(a))) : Interval{};
  }
};

struct Tanh {
  static constexpr const char* name = "tanh";
  static MASKATTN_INLINE auto value(auto x) { return tanh(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return g - g * y * y; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Tanh>(x); }
};

/// Written with exp(-|x|), which cannot overflow.
struct Sigmoid {
  static constexpr const char* name = "sigmoid";
  static MASKATTN_INLINE auto value(auto x) {
    using L = decltype(x);
    const L small = exp(-abs(x));
    return select(x < L{0}, small, {1}) / (L{1} + small);
  }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return g * (y - y * y); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Sigmoid>(x); }
};

struct Relu {
  static constexpr const char* name = "relu";
  static MASKATTN_INLINE auto value(auto x) { return select(x < decltype(x){0}, {0}, x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return select(decltype(x){0} < x, g, {0}); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return Maximum::bounds(x, {0, 0}); }
};

/// x times the standard normal distribution function: the exact form, not the one with tanh.
struct Gelu {
  static constexpr const char* name = "gelu";
  template <class L>
  static MASKATTN_INLINE L distribution(L x) {
    return L{0.5} + L{0.5} * erf(x * splat<L>(std::numbers::sqrt2 / 2));
  }
  static MASKATTN_INLINE auto value(auto x) { return x * distribution(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) {
    using L = decltype(x);
    const L density = exp(L{-0.5} * x * x) * splat<L>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return g * (distribution(x) + x * density);
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return Multiply::bounds(x, {0, 1}); }
};

struct Silu {
  static constexpr const char* name = "silu";
  static MASKATTN_INLINE auto value(auto x) { return x * Sigmoid::value(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto y) {
    const auto gate = Sigmoid::value(x);
    return g * (gate + y - y * gate);
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return Multiply::bounds(x, {0, 1}); }
};

/// log(1 + exp(x)), with the log1p correction log(1 + s) s / ((1 + s) - 1), which keeps small results accurate.
struct Softplus {
  static constexpr const char* name = "softplus";
  template <class L>
  static MASKATTN_INLINE L value(L x) {
    const L small = exp(-abs(x));
    const L sum = L{1} + small;
    return Relu::value(x) + select(sum == L{1}, small, log(sum) * small / (sum - L{1}));
  }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * Sigmoid::value(x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Softplus>(x, 1e-6); }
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

template <Expression A>
constexpr auto square(A a) {
  return detail::node<detail::op::Square>(std::move(a));
}

template <Expression A>
constexpr auto sqrt(A a) {
  return detail::node<detail::op::Sqrt>(std::move(a));
}

template <Expression A>
constexpr auto exp(A a) {
  return detail::node<detail::op::Exp>(std::move(a));
}

template <Expression A>
constexpr auto log(A a) {
  return detail::node<detail::op::Log>(std::move(a));
}

template <Expression A>
constexpr auto tanh(A a) {
  return detail::node<detail::op::Tanh>(std::move(a));
}

template <Expression A>
constexpr auto sigmoid(A a) {
  return detail::node<detail::op::Sigmoid>(std::move(a));
}

template <Expression A>
constexpr auto relu(A a) {
  return detail::node<detail::op::Relu>(std::move(a));
}

template <Expression A>
constexpr auto gelu(A a) {
  return detail::node<detail::op::Gelu>(std::move(a));
}

template <Expression A>
constexpr auto silu(A a) {
  return detail::node<detail::op::Silu>(std::move(a));
}

template <Expression A>
constexpr auto softplus(A a) {
  return detail::node<detail::op::Softplus>(std::move(a));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto pow(A a, B b) {
  return detail::node<detail::op::Power>(std::move(a), std::move(b));
}

template <Expression A, detail::Operand Low, detail::Operand High>
constexpr auto clip(A a, Low low, High high) {
  return minimum(maximum(std::move(a), std::move(low)), std::move(high));
}

}  // namespace maskattn
