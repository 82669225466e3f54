// The usual activations, and the S-shaped functions that they are built on.
#pragma once

#include <numbers>
#include <utility>

#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {
namespace detail::op {

// In every rule, x is the operand, y is the result and g is the gradient of y.

/// Written with exp(-|x|), which cannot overflow.
struct Sigmoid {
  static constexpr const char* name = "sigmoid";
  static constexpr int cost = 22;
  static constexpr bool exponential = true;
  static MASKATTN_INLINE auto value(auto x) {
    using L = decltype(x);
    const L small = exp(-abs(x));
    return select(sign_of(x) < 0, small, {1}) / (L{1} + small);
  }
  /// y (1 - y), without the difference, which would be all rounding where y is near 1.
  static MASKATTN_INLINE auto slope(auto x) {
    const auto small = exp(-abs(x));
    const auto sum = decltype(x){1} + small;
    return small / (sum * sum);
  }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * slope(x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return positive_bounds<Sigmoid>(x); }
};

struct Tanh {
  static constexpr const char* name = "tanh";
  static constexpr int cost = 20;
  static constexpr bool keeps_zero = true;
  static MASKATTN_INLINE auto value(auto x) { return tanh(x); }
  /// tanh(x) is 2 sigmoid(2 x) - 1.
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * decltype(x){4} * Sigmoid::slope(x + x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Tanh>(x); }
};

struct Erf {
  static constexpr const char* name = "erf";
  static constexpr int cost = 20;
  static constexpr bool keeps_zero = true;
  static MASKATTN_INLINE auto value(auto x) { return erf(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) {
    return g * exp(-(x * x)) * splat<decltype(x)>(2 * std::numbers::inv_sqrtpi);
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Erf>(x); }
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
  static constexpr int cost = 24;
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

/// x (1 + tanh(u)) / 2, with u = sqrt(2 / pi) (x + 0.044715 x^3). As x sigmoid(2 u) it keeps its digits below zero.
struct GeluTanh {
  static constexpr const char* name = "gelu_tanh";
  static constexpr int cost = 26;
  static constexpr bool exponential = true;
  static constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = 0.044715 * linear;
  template <class L>
  static MASKATTN_INLINE L logit(L x) {
    return x * (splat<L>(linear) + splat<L>(cubic) * (x * x));
  }
  static MASKATTN_INLINE auto value(auto x) { return x * Sigmoid::value(logit(x)); }
  template <class L>
  static MASKATTN_INLINE L adjoint(L g, L x, L /*y*/) {
    const L gate = Sigmoid::value(logit(x));
    const L of_logit = x * Sigmoid::slope(logit(x));  // zero long before x^2 overflows, so it comes first
    return g * (gate + of_logit * splat<L>(linear) + of_logit * x * x * splat<L>(3 * cubic));
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return Gelu::bounds(x); }
};

struct Silu {
  static constexpr const char* name = "silu";
  static constexpr int cost = 24;
  static constexpr bool exponential = true;
  static MASKATTN_INLINE auto value(auto x) { return x * Sigmoid::value(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto y) {
    const auto gate = Sigmoid::value(x);
    return g * (gate + y * (decltype(x){1} - gate));  // in this order, a large y cannot swallow the gate
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return Multiply::bounds(x, {0, 1}); }
};

/// log(1 + exp(x)), written with exp(-|x|), which cannot overflow.
struct Softplus {
  static constexpr const char* name = "softplus";
  static constexpr int cost = 42;
  static constexpr bool exponential = true;
  static MASKATTN_INLINE auto value(auto x) { return Relu::value(x) + log1p(exp(-abs(x))); }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * Sigmoid::value(x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Softplus>(x, 1e-6); }
};

}  // namespace detail::op

template <Expression A>
constexpr auto tanh(A a) {
  return detail::node<detail::op::Tanh>(std::move(a));
}

template <Expression A>
constexpr auto erf(A a) {
  return detail::node<detail::op::Erf>(std::move(a));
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

/// GELU's approximation with tanh, which GPT-2 and T5 1.1 use.
template <Expression A>
constexpr auto gelu_tanh(A a) {
  return detail::node<detail::op::GeluTanh>(std::move(a));
}

template <Expression A>
constexpr auto silu(A a) {
  return detail::node<detail::op::Silu>(std::move(a));
}

template <Expression A>
constexpr auto softplus(A a) {
  return detail::node<detail::op::Softplus>(std::move(a));
}

}  // namespace maskattn
