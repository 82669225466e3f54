// Divides attention's backward pass among tasks that never write to one place, so that it needs no atomics.
#pragma once

#include <algorithm>
#include <span>

#include "maskattn/backend/cpu/attention_tiles.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The gradient of one of a mask's tensors.
struct SharedGradient {
  Sharing sharing;
  Index size;
  bool per_pair;  ///< Its size is quadratic in the length, so the number of copies is limited.
};

template <class S>
Index longer_side(const AttentionArguments<S>& call, Index sequence) {
  return std::max(call.queries.length(sequence), call.keys.length(sequence));
}

/// The sequences in groups that each get a plan. A plan has as many rounds as its longest sequence needs, and visits
/// every sequence in each, so one long sequence must not share it with many short ones.
template <class S>
PoolVector<PoolVector<Index>> of_similar_length(const AttentionArguments<S>& call) {
  constexpr Index ratio = 8;
  const Index longest = std::max(call.queries.longest(), call.keys.longest());
  PoolVector<PoolVector<Index>> groups;
  for (Index i = 0; i < call.queries.count(); ++i) {
    std::size_t group = 0;
    for (Index most = longest; most > ratio * tile_size && longer_side(call, i) <= most / ratio; most /= ratio) ++group;
    if (group >= groups.size()) groups.resize(group + 1);
    groups[group].push_back(i);
  }
  std::erase_if(groups, [](const PoolVector<Index>& group) { return group.empty(); });
  return groups;
}

/// Tasks form a grid of sequence ranges, key-head ranges and n position ranges. In round r, task i of the last axis
/// takes query range i and key range (i + r) mod n. So within a round no two tasks share a row of q, k or v.
///
/// Where tasks would share an element of a mask's gradient, each adds to a copy, and the copies are summed in order.
/// All of this depends on the shapes alone, never on the number of threads.
class BackwardPlan {
 public:
  struct Task {
    Index sequences;  ///< Its place on each axis.
    Index heads;
    Index positions;
  };

  template <class S>
  BackwardPlan(const AttentionArguments<S>& call, PoolVector<Index> sequences,
               std::span<const SharedGradient> gradients)
      : sequences_(std::move(sequences)),
        most_copied_pairs_(std::max(Index{1} << 16, call.q.rows * call.heads * call.q.width)) {
    PoolVector<Index> cost_before{0};
    Index highest_cost = 1;
    Index longest = 1;
    for (const Index i : sequences_) {
      longest = std::max(longest, longer_side(call, i));
      cost_before.push_back(cost_before.back() + sequence_cost(call, i));
      highest_cost = std::max(highest_cost, sequence_cost(call, i));
    }
    const Index cost = cost_before.back();

    const Index wanted = std::clamp<Index>(cost / task_cost, 1, most_tasks);
    grid_.sequences = parts(&Sharing::sequences, cost / highest_cost, wanted, gradients);
    grid_.heads = parts(&Sharing::heads, call.heads / call.k.group, wanted, gradients);
    // Each round repacks the query tiles, so position ranges are short only if there would be too few tasks.
    const Index runs =
        std::clamp(few_tasks / tasks(), ceil_div(longest, 8 * tile_size), ceil_div(longest, 2 * tile_size));
    grid_.positions = parts(&Sharing::positions, runs, wanted, gradients);
    run_ = round_up(ceil_div(longest, grid_.positions), tile_size);
    grid_.positions = ceil_div(longest, run_);

    for (Index i = 0; i <= grid_.sequences; ++i) {
      const Index before = i == grid_.sequences ? cost : cost / grid_.sequences * i;
      first_sequence_.push_back(std::ranges::lower_bound(cost_before, before) - cost_before.begin());
    }
  }

  Index rounds() const { return grid_.positions; }
  Index tasks() const { return grid_.sequences * grid_.heads * grid_.positions; }
  Task task(Index n) const {
    return {n / grid_.positions / grid_.heads, n / grid_.positions % grid_.heads, n % grid_.positions};
  }

  Index copies(const Sharing& shared) const {
    return copy_for({grid_.sequences - 1, grid_.heads - 1, grid_.positions - 1}, shared) + 1;
  }
  Index copy_for(const Task& task, const Sharing& shared) const {
    Index copy = shared.sequences ? task.sequences : 0;
    if (shared.heads) copy = copy * grid_.heads + task.heads;
    if (shared.positions) copy = copy * grid_.positions + task.positions;
    return copy;
  }

  /// Calls `visit(region)` for each sequence and head of a task. Either side of a region may be empty.
  template <class S, class Visit>
  void for_each_region(const AttentionArguments<S>& call, const Task& task, Index round, const Visit& visit) const {
    const Index key_heads = call.heads / call.k.group;
    const auto first_head = [&](Index run) { return run * key_heads / grid_.heads * call.k.group; };
    for (Index n = first_sequence_[task.sequences]; n < first_sequence_[task.sequences + 1]; ++n) {
      for (Index head = first_head(task.heads); head < first_head(task.heads + 1); ++head) {
        const Region whole = whole_region(call, sequences_[n], head);
        const Index query = std::min(task.positions * run_, whole.queries);
        const Index key = std::min((task.positions + round) % rounds() * run_, whole.keys);
        visit(whole.part(query, key, std::min(run_, whole.queries - query), std::min(run_, whole.keys - key)));
      }
    }
  }

 private:
  static constexpr Index most_tasks = 64;
  static constexpr Index few_tasks = 16;

  /// How many parts to split one axis into: at most `limit`, and no more than the task count and the copies allow.
  Index parts(bool Sharing::*axis, Index limit, Index wanted, std::span<const SharedGradient> gradients) const {
    limit = std::min(limit, wanted / tasks());
    for (const SharedGradient& each : gradients) {
      if (each.per_pair && each.sharing.*axis)
        limit = std::min(limit, most_copied_pairs_ / each.size / copies(each.sharing));
    }
    return std::max<Index>(limit, 1);
  }

  PoolVector<Index> sequences_;
  Index most_copied_pairs_;  ///< As large as q, so that memory stays linear in the length.
  Task grid_{1, 1, 1};
  Index run_ = 0;
  PoolVector<Index> first_sequence_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
