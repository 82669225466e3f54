// Formulas: each function by itself, and statements of several. peers/torch_operations.py has the same names.
#include "problem.hpp"

namespace bench {
namespace {

using V = const Var<>&;

/// From a lambda without captures that takes one to three variables.
template <class Formula>
auto of(Formula /*formula*/) {
  return [](const Problem& p) -> Var<> {
    if constexpr (std::invocable<Formula, V>) {
      return Formula{}(p.x[0]);
    } else if constexpr (std::invocable<Formula, V, V>) {
      return Formula{}(p.x[0], p.x[1]);
    } else {
      return Formula{}(p.x[0], p.x[1], p.x[2]);
    }
  };
}

}  // namespace

Operations element_wise() {
  return {
      {"negate", of([](V x) { return -x; })},
      {"abs", of([](V x) { return abs(x); })},
      {"floor", of([](V x) { return floor(x); })},
      {"square", of([](V x) { return square(x); })},
      {"cube", of([](V x) { return pow(x, 3); })},
      {"sqrt", of([](V x) { return sqrt(x); })},
      {"round", of([](V x) { return round(x); })},
      {"rsqrt", of([](V x) { return rsqrt(x); })},
      {"expm1", of([](V x) { return expm1(x); })},
      {"log1p", of([](V x) { return log1p(x); })},
      {"sin", of([](V x) { return sin(x); })},
      {"cos", of([](V x) { return cos(x); })},
      {"erf", of([](V x) { return erf(x); })},
      {"gelu-tanh", of([](V x) { return gelu_tanh(x); })},
      {"exp", of([](V x) { return exp(x); })},
      {"log", of([](V x) { return log(x); })},
      {"tanh", of([](V x) { return tanh(x); })},
      {"sigmoid", of([](V x) { return sigmoid(x); })},
      {"relu", of([](V x) { return relu(x); })},
      {"gelu", of([](V x) { return gelu(x); })},
      {"silu", of([](V x) { return silu(x); })},
      {"softplus", of([](V x) { return softplus(x); })},
      {"clip", of([](V x) { return clip(x, -0.5, 0.5); })},
      {"add", of([](V x, V y) { return x + y; })},
      {"subtract", of([](V x, V y) { return x - y; })},
      {"multiply", of([](V x, V y) { return x * y; })},
      {"divide", of([](V x, V y) { return x / y; })},
      {"remainder", of([](V x, V y) { return x % y; })},
      {"pow", of([](V x, V y) { return pow(x, y); })},
      {"maximum", of([](V x, V y) { return maximum(x, y); })},
      {"minimum", of([](V x, V y) { return minimum(x, y); })},
      {"less", of([](V x, V y) { return x < y; })},
      {"where", of([](V x, V y) { return where(x > 0, x, y); })},
      {"swiglu", of([](V x, V y, V z) { return silu(x) * y + z; })},
      {"gate", of([](V x, V y, V z) { return sigmoid(x) * y + (1 - sigmoid(x)) * tanh(z); })},
      {"affine", of([](V x, V y, V z) { return relu(x * y + z) * 0.5; })},
      {"gaussian", of([](V x, V y, V z) { return sum(exp(-square(x - y)) * z, -1); })},
  };
}

}  // namespace bench
