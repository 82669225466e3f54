// Divides a corpus into batches by token count, and a batch into shards.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "maskattn/core/pool.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/distributed/ranks.hpp"
#include "maskattn/train/config.hpp"
#include "maskattn/train/example_source.hpp"

namespace maskattn::detail {

using Weigh = Index (ExampleSource::*)(Index) const;

inline Index total_weight(const ExampleSource& corpus, Chosen chosen, Weigh weigh) {
  Index total = 0;
  for (const Index i : chosen) total += (corpus.*weigh)(i);
  return total;
}

/// Cuts `chosen` into runs of nearly equal weight: `parts` of them, or one for each example if that is fewer.
inline PoolVector<Chosen> split_evenly(const ExampleSource& corpus, Chosen chosen, Weigh weigh, Index parts) {
  PoolVector<Chosen> runs;
  Index weight_left = total_weight(corpus, chosen, weigh);
  for (parts = std::min(parts, std::ssize(chosen)); parts > 0; --parts) {
    Index count = 0;
    Index weight = 0;
    // An example joins if more of it than not falls within this run's share.
    while (count <= std::ssize(chosen) - parts &&
           (count == 0 || (2 * weight + (corpus.*weigh)(chosen[count])) * parts <= 2 * weight_left)) {
      weight += (corpus.*weigh)(chosen[count++]);
    }
    runs.push_back(chosen.first(count));
    chosen = chosen.subspan(count);
    weight_left -= weight;
  }
  return runs;
}

/// Shards depend on the batch alone, never on the threads. Their number is round, so that threads get equal shares.
inline PoolVector<Chosen> split_into_shards(const ExampleSource& corpus, Chosen batch, const TrainConfig& config) {
  const Index least = ceil_div(total_weight(corpus, batch, &ExampleSource::all_tokens), config.shard_tokens);
  const auto power = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(least)));
  return split_evenly(corpus, batch, &ExampleSource::all_tokens,
                      std::min(power, round_up(least, config.parallel_shards)));
}

/// One rank's part of a batch, which is empty if there are fewer examples than ranks.
inline Chosen share_of(const ExampleSource& corpus, Chosen batch, const RankPlace& place) {
  const PoolVector<Chosen> shares = split_evenly(corpus, batch, &ExampleSource::all_tokens, place.count);
  return place.rank < std::ssize(shares) ? shares[place.rank] : Chosen();
}

/// The examples of every update. Each epoch has the same number of updates and uses every example once, in an order
/// that follows from the seed and the epoch alone.
class Batcher {
 public:
  Batcher(ExampleSource corpus, const TrainConfig& config)
      : corpus_(std::move(corpus)),
        accumulate_(config.accumulate),
        order_(corpus_.size(), config.sort_batches, Rng(config.seed)) {
    require(corpus_.size() > 0, "Trainer: there are no training examples");
    Index tokens = 0;
    for (Index i = 0; i < corpus_.size(); ++i) tokens += corpus_.target_tokens(i);
    batches_ = std::min(ceil_div(tokens, config.batch_tokens), corpus_.size());
  }

  Index steps_per_epoch() const { return ceil_div(batches_, accumulate_); }

  /// The examples of update `step`, counted from 0. They are valid until the next call.
  Chosen at(Index step) {
    const auto length = [&](Index i) { return corpus_.target_tokens(i); };
    order_.turn_to(step / steps_per_epoch(), length, [&](Chosen all) { return cut(all); });
    const Index first = step % steps_per_epoch() * accumulate_;
    return order_.examples(first, std::min(first + accumulate_, batches_));
  }

 private:
  PoolVector<Chosen> cut(Chosen all) const {
    return split_evenly(corpus_, all, &ExampleSource::target_tokens, batches_);
  }

  ExampleSource corpus_;
  Index accumulate_;
  Index batches_ = 0;
  EpochOrder order_;
};

}  // namespace maskattn::detail
