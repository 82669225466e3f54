// What a model makes of given examples: their loss, their perplexity, and the score of each pair.
#pragma once

#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "maskattn/decode/options.hpp"
#include "maskattn/decode/request.hpp"
#include "maskattn/models/loss.hpp"
#include "maskattn/models/text_blocks.hpp"
#include "maskattn/train/batching.hpp"
#include "maskattn/train/shards.hpp"

namespace maskattn {
namespace detail {

/// What `visit(loss)` gives for each shard of a rank's examples, in their order. The shards run in parallel.
template <class Result, Backend B, class Visit>
std::vector<Result> map_shards(const ModelLoss<B>& model, std::span<const Example> examples, const Visit& visit,
                               const RankPlace& place = {}) {
  const PoolVector<Index> all = every_index(std::ssize(examples));
  const auto shards = split_into_shards(examples, share_of(examples, all, place), in_grain<B>({}));
  std::vector<Result> results(shards.size());
  B::for_each(std::ssize(shards), [&](Index i) { results[i] = visit(*model.on(examples, shards[i])); });
  return results;
}

/// A sum, and how many terms it has.
struct Tally {
  double total = 0;
  Index count = 0;
};

inline double mean_of(std::span<const Tally> parts, Ranks* ranks = nullptr) {
  Tally all;
  for (const Tally& part : parts) all = {all.total + part.total, all.count + part.count};
  const double total = summed(ranks, all.total);
  return total / summed(ranks, static_cast<double>(all.count));
}

template <Backend B>
double mean_loss(const ModelLoss<B>& model, std::span<const Example> examples, Ranks* ranks) {
  require(!examples.empty(), "evaluate: there are no examples");
  const auto tally = [](const BatchLoss<B>& loss) { return Tally{loss({}, {}).total.item(), loss.predicted}; };
  return mean_of(map_shards<Tally>(model, examples, tally, place_of(ranks)), ranks);
}

/// What the model's loss takes for these pairs. The batches of all but a language model add the markers themselves.
template <class Model>
std::vector<Example> examples_to_score(const Model& model, std::span<const Example> pairs) {
  std::vector<Example> examples(pairs.begin(), pairs.end());
  if constexpr (objective_of<Model> == Objective::lm) {
    for (Example& each : examples) each = with_markers(std::move(each), model.config());
  }
  return examples;
}

template <Backend B>
std::vector<PairScore> pair_scores(const ModelLoss<B>& model, std::span<const Example> examples,
                                   std::span<const Example> pairs, const SearchOptions& options) {
  const auto shards = map_shards<std::vector<typename B::Scalar>>(
      model, examples, [](const BatchLoss<B>& loss) { return loss({}, {}).surprisals.to_vector(); });
  std::vector<double> all;
  for (const auto& shard : shards) {
    for (const double surprisal : shard) all.push_back(-surprisal);
  }

  std::vector<PairScore> scores;
  for (auto first = all.begin(); const Example& pair : pairs) {
    const Index length = std::ssize(pair.target) + 1;
    if (!pair.target.empty() && pair.target.front() == options.first_token) *first = 0;
    const double total = std::accumulate(first, first + length, 0.0);
    scores.push_back({{first, first + length}, total, options.score(total, length)});
    first += length;
  }
  return scores;
}

}  // namespace detail

/// The loss for each predicted token, without dropout or smoothing. A `Cmlm` hides the same tokens in every call.
/// Ranks that all call it with the same examples share the work.
template <class Model>
double evaluate(const Model& model, std::span<const Example> examples, Ranks* ranks = nullptr) {
  return detail::mean_loss<typename Model::backend_type>(model, examples, ranks);
}

template <class Model>
double perplexity(const Model& model, std::span<const Example> examples) {
  static_assert(detail::objective_of<Model> != Objective::cmlm, "a Cmlm gives a text no probability");
  return std::exp(evaluate(model, examples));
}

/// For a `LanguageModel`, the source is the start of a line and the target its rest.
template <class Model>
std::vector<PairScore> score_pairs(const Model& model, std::span<const Example> pairs,
                                   const SearchOptions& options = {}) {
  static_assert(detail::objective_of<Model> != Objective::cmlm, "a Cmlm gives a target no probability");
  return detail::pair_scores<typename Model::backend_type>(model, detail::examples_to_score(model, pairs), pairs,
                                                           options);
}

}  // namespace maskattn
