// Locality entropy (Ding et al. 2020): how widely cross-attention spreads over the source.
#pragma once

#include <cmath>
#include <span>

#include "maskattn/train/evaluation.hpp"

namespace maskattn {

/// The mean of -sum_s A[s] log2 A[s] over the decoder's cross-attention sublayers and positions, in bits, with A the
/// mean of the heads' weights. The decoder reads the targets as `evaluate` shows them to it.
template <class Model>
double locality_entropy(const Model& model, std::span<const Example> examples) {
  static_assert(detail::objective_of<Model> != Objective::lm, "a LanguageModel has no cross-attention");
  using B = typename Model::backend_type;
  detail::require(!examples.empty(), "locality_entropy: there are no examples");
  return detail::mean_of(detail::map_shards<Model, detail::Tally>(examples, [&](const auto& batch) {
    detail::Tally bits;
    const CrossObserver<B> observe = [&](const Tensor<B>& weights, const Sequences& queries,
                                         const Sequences& /*keys*/) {
      for (const double a : mean(weights, 1).value().to_vector()) bits.total -= a == 0 ? 0 : a * std::log2(a);
      bits.count += queries.rows();
    };
    model.loss({.cross_observer = &observe}, batch);
    return bits;
  }));
}

}  // namespace maskattn
