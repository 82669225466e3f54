// Each operation of masks, applied at once to a formula and to its twin for the oracle.
#pragma once

#include <maskattn/attention.hpp>

#include "formulas/oracle.hpp"

namespace terms {

using oracle::At;
using oracle::Local;
using oracle::Node;
using oracle::Real;

template <class M>
struct Term {
  M formula;
  Node twin;
};

template <class M>
Term(M, Node) -> Term<M>;

inline Node unary(Local (*rule)(Real), Node a) {
  return {[rule](const At& /*at*/, Real x, Real /*b*/) { return rule(x); }, {std::move(a)}};
}

inline Node binary(Local (*rule)(Real, Real), Node a, Node b) {
  return {[rule](const At& /*at*/, Real x, Real y) { return rule(x, y); }, {std::move(a), std::move(b)}};
}

template <class Number>
Term<Number> constant(Number x) {
  return {x, {[x](const At& /*at*/, Real /*a*/, Real /*b*/) { return Local{static_cast<Real>(x)}; }}};
}

inline Real truth(bool holds) { return holds ? 1 : 0; }
inline Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }
inline Real normal_below(Real x) { return std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2; }
inline Real normal_density(Real x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi_v<Real>); }

/// With tanh's argument u = c (x + k x^3), since (1 + tanh(u)) / 2 is the logistic function of 2 u.
inline Local tanh_gelu(Real x) {
  const Real c = std::sqrt(2 / std::numbers::pi_v<Real>);
  const Real k = 0.044715L;
  const Real u = c * (x + k * x * x * x);
  return {x * logistic(2 * u),
          logistic(2 * u) * (1 + oracle::times(logistic(-2 * u), 2 * c * (x + 3 * k * x * x * x)))};
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
// FORMULA is in terms of the formulas a and b. The rest is the value and the derivatives, in terms of numbers a and b.
#define UNARY_TERM(NAME, FORMULA, ...)                       \
  inline Local NAME##_rule(Real a) { return {__VA_ARGS__}; } \
  template <class A>                                         \
  auto NAME(const Term<A>& x) {                              \
    const A& a = x.formula;                                  \
    return Term{FORMULA, unary(NAME##_rule, x.twin)};        \
  }
#define BINARY_TERM(NAME, FORMULA, ...)                              \
  inline Local NAME##_rule(Real a, Real b) { return {__VA_ARGS__}; } \
  template <class A, class B>                                        \
  auto NAME(const Term<A>& x, const Term<B>& y) {                    \
    const A& a = x.formula;                                          \
    const B& b = y.formula;                                          \
    return Term{FORMULA, binary(NAME##_rule, x.twin, y.twin)};       \
  }
// NOLINTEND(bugprone-macro-parentheses)

UNARY_TERM(negative, -a, -a, -1)
UNARY_TERM(magnitude, abs(a), std::abs(a), truth(a > 0) - truth(a < 0))
UNARY_TERM(rounded_down, floor(a), std::floor(a))
UNARY_TERM(squared, square(a), (a * a), 2 * a)
UNARY_TERM(root, sqrt(a), std::sqrt(a), 0.5 / std::sqrt(a))
UNARY_TERM(exp_of, exp(a), std::exp(a), std::exp(a))
UNARY_TERM(log_of, log(a), std::log(a), 1 / a)
UNARY_TERM(tanh_of, tanh(a), std::tanh(a), 1 / (std::cosh(a) * std::cosh(a)))
UNARY_TERM(sigmoid_of, sigmoid(a), logistic(a), logistic(a) * logistic(-a))
UNARY_TERM(complement, 1 - sigmoid(a), logistic(-a), -logistic(a) * logistic(-a))
UNARY_TERM(relu_of, relu(a), std::max<Real>(a, 0), truth(a > 0))
UNARY_TERM(gelu_of, gelu(a), (a * normal_below(a)), normal_below(a) + a * normal_density(a))
UNARY_TERM(silu_of, silu(a), (a * logistic(a)), logistic(a) * (1 + a * logistic(-a)))
UNARY_TERM(softplus_of, softplus(a), std::max<Real>(a, 0) + std::log1p(std::exp(-std::abs(a))), logistic(a))
UNARY_TERM(nearest, round(a), std::nearbyint(a))
UNARY_TERM(inverse_root, rsqrt(a), 1 / std::sqrt(a), -0.5 / a / std::sqrt(a))
UNARY_TERM(expm1_of, expm1(a), std::expm1(a), std::exp(a))
UNARY_TERM(log1p_of, log1p(a), std::log1p(a), 1 / (1 + a))
UNARY_TERM(sin_of, sin(a), std::sin(a), std::cos(a))
UNARY_TERM(cos_of, cos(a), std::cos(a), -std::sin(a))
UNARY_TERM(erf_of, erf(a), std::erf(a), 2 * std::numbers::inv_sqrtpi_v<Real> * std::exp(-a * a))
UNARY_TERM(gelu_tanh_of, gelu_tanh(a), tanh_gelu(a))
UNARY_TERM(clipped, clip(a, 0, 1), std::clamp<Real>(a, 0, 1), truth(a >= 0 && a <= 1))
UNARY_TERM(opposite, !a, 1 - a)

BINARY_TERM(plus, a + b, a + b, 1, 1)
BINARY_TERM(minus, a - b, a - b, 1, -1)
BINARY_TERM(product, (a * b), oracle::times(a, b), b, a)
BINARY_TERM(quotient, a / b, a / b, 1 / b, -a / b / b)
BINARY_TERM(larger, maximum(a, b), std::max(a, b), truth(a >= b), truth(a < b))
BINARY_TERM(smaller, minimum(a, b), std::min(a, b), truth(a <= b), truth(a > b))
BINARY_TERM(power, pow(a, b), std::pow(a, b), (b * std::pow(a, b - 1)), oracle::times(std::pow(a, b), std::log(a)))
BINARY_TERM(block_of, floor_divide(a, b), std::floor(a / b))
BINARY_TERM(rest_of, a % b, std::fmod(std::fmod(a, b) + b, b), 1)
BINARY_TERM(less, a < b, truth(a < b))
BINARY_TERM(at_least, a >= b, truth(a >= b))
BINARY_TERM(equal, a == b, truth(a == b))
BINARY_TERM(unequal, a != b, truth(a != b))
BINARY_TERM(both, (a && b), (a * b))
BINARY_TERM(either, a || b, std::max(a, b))

#undef UNARY_TERM
#undef BINARY_TERM

inline Node choice_twin(const Node& condition, const Node& a, const Node& b) {
  const auto if_true = [](Real c, Real x) { return Local{c != 0 ? x : 0, 0, truth(c != 0)}; };
  const auto if_false = [](Real c, Real x) { return Local{c == 0 ? x : 0, 0, truth(c == 0)}; };
  return binary(plus_rule, binary(if_true, condition, a), binary(if_false, condition, b));
}

template <class C, class A, class B>
auto choice(const Term<C>& c, const Term<A>& a, const Term<B>& b) {
  return Term{where(c.formula, a.formula, b.formula), choice_twin(c.twin, a.twin, b.twin)};
}

}  // namespace terms
