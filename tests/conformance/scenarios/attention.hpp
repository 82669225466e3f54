// Whole passes of attention: the output, every gradient and the weights.
#pragma once

#include <maskattn/attention/partial.hpp>
#include <maskattn/mask/data.hpp>
#include <maskattn/mask/soft.hpp>

#include "conformance/scenarios/variables.hpp"

namespace conformance {

/// Both outputs as one.
template <Backend B>
Var<B> with_lse_added(const PartialAttention<B>& both, Index value_width) {
  const Var<B> lse = reshape(both.lse, {both.lse.shape().size(), 1});
  return reshape(both.y, {lse.rows(), value_width}) + where(lse < -1e30, 0, lse);
}

template <Backend B, class MaskRecipe>
Results attend(const AttentionProblem& p) {
  Variables<B> fresh;
  const Var<B> q = fresh("q", p.q_shape(), {.size = p.score_size, .storage = p.storage, .tracked = p.wanted.dq});
  const Var<B> k = fresh("k", p.k_shape(), {.storage = p.storage, .tracked = p.wanted.dk});
  const Var<B> v = fresh("v", p.v_shape(), {.storage = p.storage, .tracked = p.wanted.dv});
  const auto mask = MaskRecipe::make(fresh, p);
  Results results =
      fresh.differentiate(p.wanted.lse ? with_lse_added(attention_with_lse(q, k, v, mask, p.options), p.dv)
                                       : attention(q, k, v, mask, p.options));
  if (p.wanted.weights) results["weights"] = numbers(attention_weights(q, k, mask, p.options));
  return results;
}

template <Given G, Backend B>
auto given_mask([[maybe_unused]] const Var<B>& entries) {
  if constexpr (G == Given::keep) {
    return mask::dense(entries.value());
  } else if constexpr (G == Given::factor) {
    return per_pair(entries);
  } else if constexpr (G == Given::bias) {
    return mask::bias(entries);
  } else {
    return mask::full;
  }
}

template <Backend B, Given G>
Results work_out(const WorkedProblem& p) {
  const Index real = p.queries - (p.padded ? 1 : 0);
  Tape tape;
  const Var<B> q =
      tape.variable(Tensor<B>::generate({p.queries, 1}, [&](Index i) { return i < real ? 1 : std::nan(""); }));
  const Var<B> k = tape.variable(tensor<B>({3, 1}, p.scores));
  const Var<B> v = tape.variable(tensor<B>({3, 1}, p.values));
  const Var<B> entries = tape.variable(tensor<B>({std::ssize(p.mask) / 3, 3}, p.mask));
  const auto mask = given_mask<G>(entries);
  const Var<B> y = attention(q, k, v, mask, p.options);
  tape.backward(sum(y.slice(0, 0, real)));
  return {{"y", numbers(y.value())},          {"dq", numbers(q.grad())},
          {"dk", numbers(k.grad())},          {"dv", numbers(v.grad())},
          {"dmask", numbers(entries.grad())}, {"weights", numbers(attention_weights(q, k, mask, p.options))}};
}

}  // namespace conformance
