// The operations that choose, add up or order elements along an axis.
#pragma once

#include <maskattn/ops/argmax.hpp>
#include <maskattn/ops/cumsum.hpp>
#include <maskattn/ops/scatter_add.hpp>

#include "conformance/scenarios/variables.hpp"

namespace conformance {

inline Indices draw_indices(const IndexingProblem& p) {
  Tokens values(p.indices.size());
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = static_cast<Token>(Rng(3).bits(i) % p.x[p.axis]);
  return {p.indices, values};
}

template <Backend B>
Results gather_and_take(const IndexingProblem& p) {
  Variables<B> fresh;
  const Var<B> x = fresh("x", p.x, {.storage = p.storage});
  Results results = fresh.differentiate(gather(x, draw_indices(p), p.axis));
  results["taken"] = numbers(take(x.value(), {-1, 0}, p.axis).value());
  return results;
}

template <Backend B>
Results scatter(const IndexingProblem& p) {
  Variables<B> fresh;
  const Var<B> x = fresh("x", p.x, {.storage = p.storage});
  const Var<B> values = fresh("values", p.indices, {.storage = p.storage});
  return fresh.differentiate(scatter_add(x, draw_indices(p), values, p.axis));
}

template <Backend B>
Results add_up(const IndexingProblem& p) {
  Variables<B> fresh;
  const Var<B> x = fresh("x", p.x, {.storage = p.storage});
  return fresh.differentiate(p.sequences.specified() ? cumsum(x, p.sequences) : cumsum(x, p.axis));
}

/// The drawn numbers have many ties. Their logarithms add NaN and minus infinity.
template <Backend B>
Results put_in_order(const IndexingProblem& p) {
  Variables<B> fresh;
  const Var<B> x = fresh("x", p.x, {.storage = p.storage});
  const Tensor<B> special = log(x.value());
  const auto list = [](const auto& indices) { return Numbers(indices.begin(), indices.end()); };
  const auto best = topk(x, p.k, p.axis);
  Results results = fresh.differentiate(best.values);
  results["topk"] = list(best.indices);
  results["argsort"] = list(argsort(special, p.axis));
  results["argmin"] = list(argmin(special, p.axis));
  results["argmax"] = list(argmax(x, p.axis));
  results["of rows"] = list(argmax(x));
  return results;
}

}  // namespace conformance
