// matmul and conv1d of drawn variables, with their gradients.
#pragma once

#include <maskattn/ops/conv1d.hpp>
#include <maskattn/ops/matmul.hpp>

#include "conformance/scenarios/variables.hpp"

namespace conformance {

template <Backend B>
Results multiply_variables(const StatementProblem& p) {
  Variables<B> fresh;
  const Var<B> a = fresh("a", p.a, {.storage = p.a_storage});
  const Var<B> b = fresh("b", p.b, {.storage = p.b_storage});
  const Var<B> first = matmul(a, b);
  return fresh.differentiate(first + matmul(a, b));  // One adjoint assigns, and the other adds.
}

template <Backend B>
Results convolve(const Shape& x_shape, const Shape& weight_shape, Storage storage, const Conv1dOptions& options) {
  Variables<B> fresh;
  const Var<B> x = fresh("x", x_shape, {.storage = storage});
  const Var<B> weight = fresh("weight", weight_shape, {.storage = storage});
  return fresh.differentiate(conv1d(x, weight, fresh("bias", {weight_shape[0]}), options));
}

}  // namespace conformance
