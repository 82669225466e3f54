// The forward and backward passes of a hand-written training loop, on every core.
#pragma once

#include <algorithm>
#include <bit>
#include <ranges>
#include <span>

#include "maskattn/ops/reductions.hpp"
#include "maskattn/train/shards.hpp"

namespace maskattn {

/// A run of whole sequences from a batch. It cuts the batch's tensors and lists down to that run, without a copy.
class Shard {
 public:
  Shard(const Sequences& batch, Index first, Index count)
      : sequences_(batch.slice(first, count)),
        rows_{batch.offset(first), sequences_.rows(), batch.rows(), "row"},
        members_{first, count, batch.count(), "sequence"} {}

  /// They keep the dropout that they have in the whole batch.
  const Sequences& sequences() const { return sequences_; }

  /// This shard's part of a tensor, a variable or a contiguous range that has an entry for each row of the batch.
  auto per_row(const auto& all) const { return rows_.of(all); }

  /// The same with an entry for each sequence.
  auto per_sequence(const auto& all) const { return members_.of(all); }

 private:
  struct Range {
    Index first;
    Index count;
    Index total;
    const char* unit;

    void check(Index entries) const {
      detail::require(entries == total, "Shard::per_", unit, ": ", entries, " entries for a batch of ", total, " ",
                      unit, "s");
    }

    template <TensorExpression T>
    T of(const T& all) const {
      check(all.shape()[0]);
      return all.slice(0, first, count);
    }

    auto of(const std::ranges::contiguous_range auto& all) const {
      check(std::ssize(all));
      return std::span(std::data(all) + first, static_cast<std::size_t>(count));
    }
  };

  Sequences sequences_;
  Range rows_;
  Range members_;
};

struct ShardOptions {
  Index shard_rows = 512;      ///< About the most that one thread takes at once. A GPU takes 16 times as many.
  Index parallel_shards = 16;  ///< Shards at work at once, each with its own gradients.
};

/// Cuts a batch into shards that each go through forward and backward, and adds up their gradients. The cuts follow
/// from the batch alone, so any number of threads gives the same bits.
///
///     double loss = step(sequences, Rng(i), [&](const Context<>& context, const Shard& shard) {
///       return squared_error(model(context, shard.per_row(x), shard.sequences()), shard.per_row(y)) / y.rows();
///     });
///     adam.step(step.gradients(), 1e-3);
template <Backend B = Cpu<float>>
class ShardedStep {
 public:
  explicit ShardedStep(const ShardOptions& options = {})
      : options_(checked(options)), sums_(B::grain.parallel ? options.parallel_shards : 1) {}

  /// The sum of `loss(context, shard)` over all shards, which threads call at the same time. For a mean, it should
  /// divide by the size of the whole batch. Give every step another `dropout` stream.
  template <class Loss>
  double operator()(const Sequences& batch, const Rng& dropout, const Loss& loss) {
    detail::require(batch.count() > 0, "ShardedStep: the batch has no sequences");
    const detail::PoolVector<Index> cuts = cut(batch);
    auto losses = Tensor<B>::empty({std::ssize(cuts) - 1});
    sums_.compute(losses.size(), dropout, [&](const Context<B>& context, Index i) {
      Var<B> share = loss(context, Shard(batch, cuts[i], cuts[i + 1] - cuts[i]));
      detail::require(share.shape().size() == 1, "ShardedStep: the loss has shape ", share.shape(),
                      "; sum it to one number");
      losses.slice(0, i, 1).assign(share.value());
      return share;
    });
    return sum(losses).item();
  }

  /// Of the last call.
  const Gradients<B>& gradients() const { return sums_.total(); }

 private:
  static ShardOptions checked(const ShardOptions& options) {
    detail::require_at_least(1, options.shard_rows, "ShardedStep: shard_rows");
    detail::require_at_least(1, options.parallel_shards, "ShardedStep: parallel_shards");
    return options;
  }

  /// The first sequence of each shard, and the end. A power of two divides evenly among the usual numbers of cores.
  detail::PoolVector<Index> cut(const Sequences& batch) const {
    const Index least = 1 + (batch.rows() - 1) / options_.shard_rows / B::grain.shard;
    const auto shards = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(std::max<Index>(least, 1))));
    detail::PoolVector<Index> cuts{0};
    Index shard = 0;
    for (Index i = 0; i < batch.count(); ++i) {
      if (batch.length(i) == 0) continue;
      const Index own = (batch.offset(i) + batch.length(i) / 2) * shards / batch.rows();  // by its middle row
      if (own > shard && batch.offset(i) > 0) cuts.push_back(i);
      shard = own;
    }
    cuts.push_back(batch.count());
    return cuts;
  }

  ShardOptions options_;
  detail::ShardedGradients<B> sums_;
};

}  // namespace maskattn
