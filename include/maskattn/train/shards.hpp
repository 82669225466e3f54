// Data parallelism within one machine: each shard of a batch goes through forward and backward on its own.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/train/config.hpp"

namespace maskattn::detail {

/// The settings with shards of the backend's size. Where those run in turn, one set of gradients serves them all.
template <Backend B>
TrainConfig in_grain(TrainConfig config) {
  config.shard_tokens *= B::grain.shard;
  if (!B::grain.parallel) config.parallel_shards = 1;
  return config;
}

/// Shard i adds to set i modulo n of n sets of gradients, and the sets are summed in order. Neither depends on the
/// threads, so any number of them gives the same bits.
template <Backend B>
class ShardedGradients {
 public:
  ShardedGradients(Parameters<B> parameters, Index sets) : parameters_(std::move(parameters)), sets_(sets) {
    for (const Parameter<B>& parameter : parameters_)
      Access::state(sets_.front(), parameter);  // threads will look them up
  }

  /// The gradient of the sum of `loss(context, shard)` over all shards. It is valid until the next call.
  template <class ShardLoss>
  const Gradients<B>& compute(Index shards, const Rng& dropout, const ShardLoss& loss) {
    const Index used = std::min(shards, std::ssize(sets_));
    for (Gradients<B>& set : sets_) set.clear();
    B::for_each(used, [&](Index set) {
      for (Index shard = set; shard < shards; shard += used) {
        Tape tape;
        tape.backward(loss(Context<B>{&tape, &sets_[set], dropout}, shard));
      }
    });
    B::for_each(std::ssize(parameters_), [&](Index i) {
      const Parameter<B>& parameter = parameters_[i];
      for (Index set = 1; set < used; ++set) {
        if (sets_[set].has(parameter)) Access::state(sets_.front(), parameter)->add(sets_[set][parameter]);
      }
    });
    return total();
  }

  const Gradients<B>& total() const { return sets_.front(); }

 private:
  Parameters<B> parameters_;
  std::vector<Gradients<B>> sets_;
};

}  // namespace maskattn::detail
