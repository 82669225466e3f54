// Element-wise statements and reductions, with their adjoints.
#pragma once

#include <concepts>
#include <maskattn/expr/functions.hpp>
#include <maskattn/expr/logic.hpp>
#include <maskattn/ops/concatenate.hpp>
#include <maskattn/ops/pad.hpp>
#include <maskattn/ops/reshape.hpp>
#include <maskattn/ops/softmax.hpp>
#include <maskattn/ops/split.hpp>
#include <vector>

#include "conformance/scenarios/variables.hpp"
#include "conformance/subject.hpp"

namespace conformance {

template <Backend B, class Formula>
Results run_statement(const StatementProblem& p) {
  Variables<B> fresh;
  const Var<B> a = fresh("a", p.a, {.storage = p.a_storage});
  const Var<B> b = fresh("b", p.b, {.storage = p.b_storage});
  if constexpr (std::invocable<Formula, Var<B>, Var<B>>) {
    return fresh.differentiate(Formula{}(a, b));
  } else {
    return fresh.differentiate(Formula{}(a, b, p.axis));
  }
}

/// The scenario of a lambda without captures, which takes a, b and perhaps an axis.
template <Backend B, class Formula>
auto scenario_of(Formula /*formula*/) {
  return run_statement<B, Formula>;
}

/// Every function and operator. Drawn numbers are often equal or zero, so the kinks are met too.
template <Backend B>
Scenarios::StatementTable formulas() {
  using V = const Var<B>&;
  return {
      {"arithmetic", scenario_of<B>([](V a, V b) { return -a * b + (a - 2) / (square(b) + 0.5); })},
      {"abs and floor", scenario_of<B>([](V a, V b) { return abs(a) * floor(b); })},
      {"sqrt and log", scenario_of<B>([](V a, V b) { return sqrt(abs(a) + 0.5) + log(abs(b) + 0.5); })},
      {"exp and tanh", scenario_of<B>([](V a, V b) { return exp(a / 2) * tanh(b); })},
      {"pow", scenario_of<B>([](V a, V b) { return pow(abs(a) + 0.5, b / 2) + pow(b, 3); })},
      {"roots", scenario_of<B>([](V a, V b) { return rsqrt(abs(a) + 0.5) + pow(abs(b) + 0.5, -1.5); })},
      {"expm1 and log1p", scenario_of<B>([](V a, V b) { return expm1(a / 2) + log1p(abs(b)); })},
      {"sin and cos", scenario_of<B>([](V a, V b) { return sin(a) + cos(4 * b); })},
      {"erf and gelu_tanh", scenario_of<B>([](V a, V b) { return erf(a) + gelu_tanh(b); })},
      {"whole division",
       scenario_of<B>([](V a, V b) { return a % (floor(b) + 0.25) + floor_divide(a, -0.75) + round(8 * b); })},
      {"sigmoid and relu", scenario_of<B>([](V a, V b) { return sigmoid(a) + relu(b); })},
      {"gelu and silu", scenario_of<B>([](V a, V b) { return gelu(a) + silu(b); })},
      {"softplus", scenario_of<B>([](V a, V b) { return softplus(a) + softplus(200 * b) / 200; })},
      {"saturation", scenario_of<B>([](V a, V b) { return sigmoid(a + 200 * floor(a)) + tanh(b + 200 * floor(b)); })},
      {"extremes", scenario_of<B>([](V a, V b) { return maximum(a, b) + 2 * minimum(a, b) + clip(a, -1, 0.5); })},
      {"comparisons", scenario_of<B>([](V a, V b) { return (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != 0); })},
      {"choice", scenario_of<B>([](V a, V b) { return where(a > 0, sqrt(a), b) + minimum(exp(b + 1000), a); })},
      {"logic", scenario_of<B>([](V a, V b) { return where((a > 0 && b >= 0) || !(a > -1), a * b, b); })},
  };
}

/// Every operation that only moves numbers. The result has the shape of x, with that axis longer.
template <Backend B>
Var<B> moved_about(const Var<B>& x, int axis) {
  const std::vector<Var<B>> parts = split(pad(x, axis, {1, 2}, 0.5), {2}, axis);
  const Var<B> mixed = concatenate({flip(parts[1], axis), parts[0]}, axis);
  const Var<B> pairs = transpose(stack({mixed, flip(mixed)}, -1), 0, -1);
  return reshape(pairs, mixed.shape().with(axis, 2 * mixed.shape()[axis]));
}

template <Backend B>
Scenarios::StatementTable reductions() {
  using V = const Var<B>&;
  return {
      {"sum", scenario_of<B>([](V a, V b) { return sum(a * b); })},
      {"max", scenario_of<B>([](V a, V b) { return max(a * b); })},
      {"sum along an axis", scenario_of<B>([](V a, V b, int axis) { return sum(a * b, axis); })},
      {"max along an axis, with ties", scenario_of<B>([](V a, V b, int axis) { return max(floor(a) * b, axis); })},
      {"max of negative numbers", scenario_of<B>([](V a, V b, int axis) { return max(a * b - 100, axis); })},
      {"min along an axis, with ties",
       scenario_of<B>([](V a, V b, int axis) { return min(floor(a) * b + 100, axis); })},
      {"softmax", scenario_of<B>([](V a, V b) { return softmax(a * b); })},
      {"log_softmax", scenario_of<B>([](V a, V b, int axis) { return log_softmax(a * b, axis); })},
      {"logsumexp", scenario_of<B>([](V a, V b, int axis) { return logsumexp(a * b, axis); })},
      {"variance", scenario_of<B>([](V a, V b, int axis) { return variance(a * b, axis); })},
      {"moves", scenario_of<B>([](V a, V b, int axis) { return moved_about(a, axis) * mean(b); })},
  };
}

/// Writes through a strided view that the formula also reads. b must broadcast to a.
template <Backend B>
Results update_in_place(const StatementProblem& p) {
  Store<B> store;
  Tensor<B> a = store.copy(noise<B>(p.a, Rng(0)), p.a_storage);
  a += a * store.copy(noise<B>(p.b, Rng(1)), p.b_storage);
  return {{"a", numbers(a)}};
}

/// Means of many copies of one value, where a plain running sum in single precision would stall.
template <Backend B>
Results long_means(double value) {
  Tape tape;
  const Var<B> scale = tape.variable(Tensor<B>::full({2}, 1));
  const Var<B> means = mean(Tensor<B>::full({300'000, 2}, value) * scale, 0);
  tape.backward(sum(means));
  return {{"of columns", numbers(means.value())},
          {"in a gradient", numbers(scale.grad())},
          {"of all", numbers(mean(Tensor<B>::full({4'000'000}, value)).value())}};
}

}  // namespace conformance
