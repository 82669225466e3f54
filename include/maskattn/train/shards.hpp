// Data parallelism within one machine: each shard of a batch goes through forward and backward on its own.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/distributed/exchange.hpp"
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
  using ShardLoss = FunctionRef<Var<B>(const Context<B>&, Index shard)>;

  explicit ShardedGradients(Index sets) : sets_(sets) {}

  /// The gradient of the sum of `loss(context, shard)` over all shards. It is valid until the next call. With an
  /// exchange over `sets()`, it is the sum over all ranks, once that has finished.
  const Gradients<B>& compute(Index shards, const Rng& dropout, ShardLoss loss,
                              GradientExchange<B>* exchange = nullptr);

  const Gradients<B>& total() const { return sets_.front(); }
  std::span<Gradients<B>> sets() { return sets_; }

 private:
  /// Into the first set, which first gets a place for each parameter that only other shards have reached.
  void add_up(Index used) {
    if (used < 2) return;
    const std::span<Gradients<B>> others = std::span(sets_).subspan(1, used - 1);
    for (Gradients<B>& set : others) {
      for (const auto& slot : Access::state(set)) Access::state(sets_.front(), slot.first);
    }
    const auto& total = Access::state(sets_.front());
    PoolVector<decltype(total.begin())> slots;
    for (auto slot = total.begin(); slot != total.end(); ++slot) slots.push_back(slot);
    B::for_each(std::ssize(slots), [&](Index i) {
      for (Gradients<B>& set : others) {
        const auto part = Access::state(set).find(slots[i]->first);
        if (part != Access::state(set).end() && part->second->filled()) slots[i]->second->add(part->second->value());
      }
    });
  }

  std::vector<Gradients<B>> sets_;
};

template <Backend B>
const Gradients<B>& ShardedGradients<B>::compute(Index shards, const Rng& dropout, ShardLoss loss,
                                                 GradientExchange<B>* exchange) {
  const Index used = std::min(shards, std::ssize(sets_));
  for (Gradients<B>& set : sets_) set.clear();
  if (exchange != nullptr) exchange->begin(used);
  B::for_each(used, [&](Index set) {
    for (Index shard = set; shard < shards; shard += used) {
      const auto pass = [&] {
        Tape tape;
        tape.backward(loss(Context<B>{&tape, &sets_[set], dropout}, shard));
      };
      const bool last_of_its_set = shard + used >= shards;
      if (exchange != nullptr && last_of_its_set) {
        exchange->last_pass(set, pass);
      } else {
        pass();
      }
    }
  });
  if (exchange == nullptr) add_up(used);
  return total();
}

}  // namespace maskattn::detail
