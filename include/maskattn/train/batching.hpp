// Divides a corpus into batches by token count, and a batch into shards.
#pragma once

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <vector>

#include "maskattn/core/pool.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/train/config.hpp"

namespace maskattn::detail {

/// Some examples, by their places in the corpus.
using Chosen = std::span<const Index>;

// Both count the end tokens.
inline Index target_tokens(const Example& example) { return std::ssize(example.target) + 1; }
inline Index all_tokens(const Example& example) { return std::ssize(example.source) + 1 + target_tokens(example); }

using Weigh = Index (*)(const Example&);

inline Index total_weight(std::span<const Example> corpus, Chosen chosen, Weigh weigh) {
  Index total = 0;
  for (const Index i : chosen) total += weigh(corpus[i]);
  return total;
}

/// Cuts `chosen` into runs of nearly equal weight: `parts` of them, or one for each example if that is fewer.
inline PoolVector<Chosen> split_evenly(std::span<const Example> corpus, Chosen chosen, Weigh weigh, Index parts) {
  PoolVector<Chosen> runs;
  Index weight_left = total_weight(corpus, chosen, weigh);
  for (parts = std::min(parts, std::ssize(chosen)); parts > 0; --parts) {
    Index count = 0;
    Index weight = 0;
    // An example joins if more of it than not falls within this run's share.
    while (count <= std::ssize(chosen) - parts &&
           (count == 0 || (2 * weight + weigh(corpus[chosen[count]])) * parts <= 2 * weight_left)) {
      weight += weigh(corpus[chosen[count++]]);
    }
    runs.push_back(chosen.first(count));
    chosen = chosen.subspan(count);
    weight_left -= weight;
  }
  return runs;
}

/// Shards depend on the batch alone, never on the threads. Their number is round, so that threads get equal shares.
inline PoolVector<Chosen> split_into_shards(std::span<const Example> corpus, Chosen batch, const TrainConfig& config) {
  const Index least = ceil_div(total_weight(corpus, batch, all_tokens), config.shard_tokens);
  const auto power = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(least)));
  return split_evenly(corpus, batch, all_tokens, std::min(power, round_up(least, config.parallel_shards)));
}

/// The examples of every update. Each epoch has the same number of updates and uses every example once, in an order
/// that follows from the seed and the epoch alone.
class Batcher {
 public:
  Batcher(std::span<const Example> corpus, const TrainConfig& config) : corpus_(corpus), config_(config) {
    require(!corpus.empty(), "Trainer: there are no training examples");
    Index tokens = 0;
    for (const Example& example : corpus) tokens += target_tokens(example);
    batches_ = std::min(ceil_div(tokens, config.batch_tokens), std::ssize(corpus));
  }

  Index steps_per_epoch() const { return ceil_div(batches_, config_.accumulate); }

  /// The examples of update `step`, counted from 0. They are valid until the next call.
  Chosen at(Index step) {
    if (const Index epoch = step / steps_per_epoch(); epoch != epoch_) shuffle(epoch);
    const Index first = step % steps_per_epoch() * config_.accumulate;
    const Index last = std::min(first + config_.accumulate, batches_);
    return Chosen(order_).subspan(starts_[first], starts_[last] - starts_[first]);
  }

 private:
  void shuffle(Index epoch) {
    const Rng rng = Rng(config_.seed).fold("batches").fold(epoch);
    std::vector<Index> all(corpus_.size());
    std::iota(all.begin(), all.end(), 0);
    rng.fold("examples").shuffle(all);
    if (config_.sort_batches) std::ranges::stable_sort(all, {}, [&](Index i) { return corpus_[i].target.size(); });
    PoolVector<Chosen> batches = split_evenly(corpus_, all, target_tokens, batches_);
    rng.fold("order").shuffle(batches);

    order_.clear();
    starts_.assign(1, 0);
    for (const Chosen batch : batches) {
      order_.insert(order_.end(), batch.begin(), batch.end());
      starts_.push_back(std::ssize(order_));
    }
    epoch_ = epoch;
  }

  std::span<const Example> corpus_;
  TrainConfig config_;
  Index batches_ = 0;
  Index epoch_ = -1;
  std::vector<Index> order_;
  std::vector<Index> starts_;
};

}  // namespace maskattn::detail
