// Functions of one expression: powers, exponentials and the usual activations.
#pragma once

#include <cmath>
#include <limits>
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

/// The same for one that is positive, also where double precision would round it to zero.
template <class Op>
MASKATTN_HOST_DEVICE Interval positive_bounds(Interval x, double error = 0) {
  const Interval y = monotone_bounds<Op>(x, error);
  return {y.low, std::max(y.high, 1e-37)};
}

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

struct Square {
  static constexpr const char* name = "square";
  static constexpr bool keeps_zero = true;
  static constexpr bool keeps_whole = true;
  static MASKATTN_INLINE auto value(auto x) { return x * x; }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * (x + x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Square>(Abs::bounds(x)); }
};

struct Sqrt {
  static constexpr const char* name = "sqrt";
  static constexpr bool keeps_zero = true;
  static constexpr bool steep_at_zero = true;
  static MASKATTN_INLINE auto value(auto x) { return sqrt(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return g / (y + y); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Sqrt>(x); }
};

struct Exp {
  static constexpr const char* name = "exp";
  static constexpr bool exponential = true;
  static MASKATTN_INLINE auto value(auto x) { return exp(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return g * y; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return positive_bounds<Exp>(x); }
};

struct Log {
  static constexpr const char* name = "log";
  static MASKATTN_INLINE auto value(auto x) { return log(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g / x; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Log>(x, 1e-6); }
};

/// a to the power b. If a is negative, b must be an integer. Whole powers are products, and so are exact.
struct Power {
  static constexpr const char* name = "pow";
  static constexpr bool steep_at_zero = true;
  static constexpr bool exponential = true;
  static constexpr bool keeps_whole = true;
  template <class L>
  static MASKATTN_INLINE L value(L a, L b) {
    if constexpr (requires { L::template power<Power>(a, b); }) {
      return L::template power<Power>(a, b);
    } else {
      if (all_lanes(is_small_integer(b))) return by_squaring(a, b);
      const L other = select(b == L{0.5}, sqrt(a), sign(a, b) * select(abs(a) == L{1}, {1}, exp(b * log(abs(a)))));
      return select(is_small_integer(b), by_squaring(a, b), other);
    }
  }
  static MASKATTN_INLINE auto left(auto g, auto a, auto b, auto /*y*/) {
    return select(sign_of(b) == 0, {0}, g * b * value(a, b - decltype(b){1}));
  }
  static MASKATTN_INLINE auto right(auto g, auto a, auto /*b*/, auto y) {
    return select(sign_of(y) == 0, {0}, g * y * log(a));
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    if (a.low > 0) return Exp::bounds(Multiply::bounds(b, Log::bounds(a)));
    if (b.low != b.high || b.low < 1 || b.low > 16 || b.low != std::floor(b.low)) return {};
    const Interval base = std::floor(b.low / 2) * 2 == b.low ? Abs::bounds(a) : a;
    const auto raised = [&](double x) { return by_squaring<ScalarLane<double>>(x, b.low).number; };
    const Interval power = Interval::rounded(raised(base.low), raised(base.high));
    return {power.low, power.high == 0 && base.high > 0 ? 1e-37 : power.high};
  }

  static constexpr int bits = 6;  ///< No higher power of a whole number is exact, even in double precision.

  template <class L>
  static MASKATTN_INLINE auto is_small_integer(L b) {
    return select(abs(b) < L{1 << bits}, floor(b), {0}) == b;
  }

  template <class L>
  static MASKATTN_INLINE L by_squaring(L a, L b) {
    L product{1};
    L rest = abs(b);
    for (int bit = 0; bit < bits; ++bit) {
      const L half = floor(rest * L{0.5});
      product = select(half + half == rest, product, product * a);
      a = a * a;
      rest = half;
    }
    return select(b < L{0}, L{1} / product, product);
  }

  /// Of the result: 1, -1 or NaN.
  template <class L>
  static MASKATTN_INLINE L sign(L a, L b) {
    const L half = b * L{0.5};
    const L not_a_number = splat<L>(std::numeric_limits<double>::quiet_NaN());
    return select(a < L{0}, select(floor(half) == half, {1}, select(floor(b) == b, {-1}, not_a_number)), {1});
  }
};

struct Tanh {
  static constexpr const char* name = "tanh";
  static constexpr bool keeps_zero = true;
  static MASKATTN_INLINE auto value(auto x) { return tanh(x); }
  /// 1 - y^2, without the difference, which would be all rounding where y is near 1 or -1.
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto y) {
    const auto sum = decltype(x){1} + abs(y);
    return g * exp(-abs(x + x)) * (sum * sum);
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Tanh>(x); }
};

/// Written with exp(-|x|), which cannot overflow.
struct Sigmoid {
  static constexpr const char* name = "sigmoid";
  static constexpr bool exponential = true;
  static MASKATTN_INLINE auto value(auto x) {
    using L = decltype(x);
    const L small = exp(-abs(x));
    return select(sign_of(x) < 0, small, {1}) / (L{1} + small);
  }
  /// y (1 - y), without the difference where y is near 1.
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto y) {
    using L = decltype(x);
    return g * y * select(sign_of(x) < 0, L{1} - y, exp(-abs(x)) * y);
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return positive_bounds<Sigmoid>(x); }
};

struct Relu {
  static constexpr const char* name = "relu";
  static constexpr bool keeps_zero = true;
  static constexpr bool chooses = true;
  static constexpr bool keeps_whole = true;
  static MASKATTN_INLINE auto value(auto x) { return select(sign_of(x) < 0, {0}, x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return select(0 < sign_of(x), g, {0}); }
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
  static constexpr bool exponential = true;
  static MASKATTN_INLINE auto value(auto x) { return x * Sigmoid::value(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto y) {
    const auto gate = Sigmoid::value(x);
    return g * (gate + y * (decltype(x){1} - gate));  // in this order, a large y cannot swallow the gate
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return Multiply::bounds(x, {0, 1}); }
};

/// log(1 + exp(x)), with the log1p correction log(1 + s) s / ((1 + s) - 1), which keeps small results accurate.
struct Softplus {
  static constexpr const char* name = "softplus";
  static constexpr bool exponential = true;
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
