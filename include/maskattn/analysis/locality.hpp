// How local attention is: the localness of Fan et al. (2021), and the locality entropy of Ding et al. (2020).
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "maskattn/analysis/results.hpp"
#include "maskattn/train/evaluation.hpp"

namespace maskattn {
namespace detail {

/// The sum over the sequences of their own means. `weights` are [rows, keys of the longest sequence].
inline auto summed_localness(const auto& weights, const Sequences& sequences) {
  decltype(Localness::within) sums{};
  for (Index i = 0; i < sequences.count(); ++i) {
    const Index length = sequences.length(i);
    for (std::size_t r = 0; r < sums.size(); ++r) {
      const Index radius = Localness::radii[r];
      for (Index t = 0; t < length; ++t) {
        const auto* row = &weights[(sequences.offset(i) + t) * sequences.longest()];
        for (Index s = std::max<Index>(0, t - radius); s < std::min(length, t + radius + 1); ++s) {
          sums[r] += row[s] / static_cast<double>(length);
        }
      }
    }
  }
  return sums;
}

template <Backend B>
std::vector<Localness> measure_localness(const ModelLoss<B>& model, std::span<const Example> examples) {
  require(!examples.empty(), "localness: there are no examples");
  const auto shards = map_shards<std::vector<Localness>>(model, examples, [](const BatchLoss<B>& loss) {
    std::vector<Localness> sums;
    const AttentionObserver<B> observe = [&](const ObservedAttention<B>& seen) {
      if (seen.cross) return;
      const auto weights = mean(seen.weights(), 1).value().to_vector();
      sums.push_back({seen.sublayer, seen.kind, summed_localness(weights, seen.queries)});
    };
    loss({.observer = &observe}, {});
    return sums;
  });
  std::vector<Localness> table = shards.front();
  for (std::size_t row = 0; row < table.size(); ++row) {
    for (std::size_t r = 0; r < Localness::radii.size(); ++r) {
      double total = 0;
      for (const auto& shard : shards) total += shard.at(row).within[r];
      table[row].within[r] = total / static_cast<double>(examples.size());
    }
  }
  return table;
}

template <Backend B>
double measure_entropy(const ModelLoss<B>& model, std::span<const Example> examples) {
  require(!examples.empty(), "locality_entropy: there are no examples");
  return mean_of(map_shards<Tally>(model, examples, [](const BatchLoss<B>& loss) {
    Tally bits;
    const AttentionObserver<B> observe = [&](const ObservedAttention<B>& seen) {
      if (!seen.cross) return;
      for (const double a : mean(seen.weights(), 1).value().to_vector()) bits.total -= a == 0 ? 0 : a * std::log2(a);
      bits.count += seen.queries.rows();
    };
    loss({.observer = &observe}, {});
    return bits;
  }));
}

}  // namespace detail

/// For each self-attention sublayer, the sum of A[t, s] over |t - s| <= radius, with A the mean of the heads' weights.
/// It is averaged over a sentence's tokens, and then over the sentences. The decoder reads the targets as in
/// `evaluate`.
template <class Model>
std::vector<Localness> localness(const Model& model, std::span<const Example> examples) {
  return detail::measure_localness<typename Model::backend_type>(model, examples);
}

/// The mean of -sum_s A[s] log2 A[s] over the decoder's cross-attention sublayers and positions, in bits, with A the
/// mean of the heads' weights. The decoder reads the targets as in `evaluate`.
template <class Model>
double locality_entropy(const Model& model, std::span<const Example> examples) {
  static_assert(detail::objective_of<Model> != Objective::lm, "a LanguageModel has no cross-attention");
  return detail::measure_entropy<typename Model::backend_type>(model, examples);
}

}  // namespace maskattn
