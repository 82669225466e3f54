// The batches of one epoch, shuffled. `Trainer` and `Batches` differ only in where they cut.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "maskattn/core/function_ref.hpp"
#include "maskattn/core/pool.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/core/shape.hpp"

namespace maskattn::detail {

/// Some examples, by their places in the corpus.
using Chosen = std::span<const Index>;

/// Uses each of `count` examples once, in an order that follows from the seed and the epoch alone.
class EpochOrder {
 public:
  using Length = FunctionRef<Index(Index)>;
  using Cut = FunctionRef<PoolVector<Chosen>(Chosen)>;

  EpochOrder(Index count, bool by_length, const Rng& seed)
      : count_(count), by_length_(by_length), rng_(seed.fold("batches")) {}

  /// Shuffles the examples, sorts them by length if that was asked for, cuts them into runs, and shuffles the runs.
  void turn_to(Index epoch, Length length, Cut cut) {
    if (epoch == epoch_) return;
    const Rng rng = rng_.fold(epoch);
    std::vector<Index> all(count_);
    std::iota(all.begin(), all.end(), 0);
    rng.fold("examples").shuffle(all);
    if (by_length_) sort_by(length, all);
    PoolVector<Chosen> runs = cut(all);
    rng.fold("order").shuffle(runs);

    order_.clear();
    starts_.assign(1, 0);
    for (const Chosen run : runs) {
      order_.insert(order_.end(), run.begin(), run.end());
      starts_.push_back(std::ssize(order_));
    }
    epoch_ = epoch;
  }

  Index batches() const { return std::ssize(starts_) - 1; }

  /// The examples of the batches from `first` to just before `last`. They are valid until the epoch changes.
  Chosen examples(Index first, Index last) const {
    return Chosen(order_).subspan(starts_[first], starts_[last] - starts_[first]);
  }

 private:
  /// A stable counting sort, whose time grows no faster than the corpus.
  void sort_by(Length length, std::vector<Index>& all) {
    std::vector<Index> next;
    for (Index i = 0; i < count_; ++i) {
      next.resize(std::max(std::ssize(next), length(i) + 1));
      ++next[length(i)];
    }
    std::exclusive_scan(next.begin(), next.end(), next.begin(), Index{0});
    order_.resize(all.size());
    for (const Index i : all) order_[next[length(i)]++] = i;
    all.swap(order_);
  }

  Index count_;
  bool by_length_;
  Rng rng_;
  Index epoch_ = -1;
  std::vector<Index> order_;
  std::vector<Index> starts_;
};

}  // namespace maskattn::detail
