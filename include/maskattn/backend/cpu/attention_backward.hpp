// Fused attention, backward: each tile's weights are computed again from the saved shift and sum.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/attention_plan.hpp"
#include "maskattn/backend/cpu/softmax.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Zeroes a region's rows of the gradients. Those of shared keys belong to the first head that shares them.
template <class S>
void clear_gradients(const AttentionGradients<S>& d, const Region& region) {
  if (d.q.data != nullptr && region.queries > 0) set_zero(d.q.of_queries(region));
  for (const Heads<S>& shared : {d.k, d.v}) {
    if (shared.data != nullptr && region.keys > 0 && region.first.head % shared.group == 0)
      set_zero(shared.of_keys(region));
  }
}

template <class S>
struct BackwardPass {
  const AttentionArguments<S>& call;
  const AttentionGradients<S>& d;
  FindTiles find_tiles;
  FunctionRef<void(S* weights, S* d_scores, const QueryState<S>& state, const Tile& tile)> softmax;

  void run(const BackwardPlan& plan, const BackwardPlan::Task& task, Index round) const {
    Workspace<S> work(call, 7);
    plan.for_each_region(call, task, round, [&](const Region& region) {
      if (round == 0) clear_gradients(d, region);  // here, so that they are still in the cache when they are added to
      for (Index i = 0; i < region.queries; i += tile_size) differentiate(query_tile(region, i), work);
    });
  }

 private:
  void differentiate(const Region& region, Workspace<S>& work) const {
    find_tiles(region, work.tiles());
    if (work.tiles().empty()) return;
    S* weights = work.buffer(0);
    S* d_scores = work.buffer(1);
    const Rows<S> q = right_hand_side(call.q.of_queries(region), work.buffer(2));
    const Rows<S> dy = right_hand_side(d.y.of_queries(region), work.buffer(3));
    const Rows<S> q_transposed =
        copy_rows(work.buffer(4), tile_size, call.q.of_queries(region).transposed(), call.scale);
    const Rows<S> dy_transposed = copy_rows(work.buffer(5), tile_size, d.y.of_queries(region).transposed());
    const QueryState<S> state = restored(region, dy);

    for (const Tile& tile : work.tiles()) {
      const Index place = state.place(tile);
      const MatrixView<const S> k = call.k.of_keys(tile);
      score_tile(weights, k, q_transposed, place, tile);
      score_tile(d_scores, call.v.of_keys(tile), dy_transposed, place, tile);
      softmax(weights, d_scores, state, tile);

      const MatrixView<const S> p{weights, tile.keys, tile.queries, tile_stride};
      const MatrixView<const S> ds{d_scores, tile.keys, tile.queries, tile_stride};
      if (d.v.data) weighted_sum(d.v.of_keys(tile), p, dy.from(place), Write::add, tile.partial);
      if (d.k.data) weighted_sum(d.k.of_keys(tile), ds, q.from(place), Write::add, tile.partial);
      if (d.q.data) {
        weighted_sum(d.q.of_queries(tile), ds.transposed(), right_hand_side(k, work.buffer(6)), Write::add,
                     tile.partial);
      }
    }
  }

  /// What the forward pass saved, and dy . y, which every weight's gradient is measured against.
  QueryState<S> restored(const Region& region, Rows<S> dy) const {
    QueryState<S> state(call, region);
    const MatrixView<S> y = call.y.of_queries(region);
    std::copy_n(statistics_of(call, 0, region), region.queries, state.peak.begin());
    std::copy_n(statistics_of(call, 1, region), region.queries, state.mass.begin());
    for (Index i = 0; i < region.queries; ++i) state.extra[i] = dot<S>(dy.from(i).data, y.row(i), y.cols);
    return state;
  }
};

/// Calls `visit(gradient, description)` for each of the mask's tensors that wants a gradient.
template <class M, class Visit>
void for_each_gradient(M& mask, const Visit& visit) {
  for_each_operand(mask, [&]<class Leaf>(Leaf& leaf) {
    const Shape& shape = leaf.gradient.shape();
    if (!leaf.wants_gradient() || shape.size() == 0) return;
    visit(leaf.gradient, SharedGradient{leaf.rule.sharing(shape), shape.size(), Leaf::varies == Varies::by_pair});
  });
}

template <class S, class M>
void attend_backward(const AttentionArguments<S>& call, const M& mask, const AttentionGradients<S>& d) {
  PoolVector<SharedGradient> gradients;
  for_each_gradient(mask, [&](const View<S>& /*gradient*/, const SharedGradient& each) { gradients.push_back(each); });
  const BackwardPlan plan(call, gradients);

  // Copy 0 is the gradient itself. The others are a whole number of cache lines apart.
  const auto spacing = [](const SharedGradient& each) { return round_up(each.size, 16); };
  PoolVector<PoolVector<S>> copies;
  for (const SharedGradient& each : gradients) copies.emplace_back((plan.copies(each.sharing) - 1) * spacing(each));

  for (Index round = 0; round < plan.rounds(); ++round) {
    parallel_for(plan.tasks(), task_cost, [&](Index n) {
      M own = mask;
      auto next = copies.begin();
      for_each_gradient(own, [&](View<S>& gradient, const SharedGradient& each) {
        S* spare = next++->data();
        const Index copy = plan.copy_for(plan.task(n), each.sharing);
        if (copy > 0) gradient = {spare + (copy - 1) * spacing(each), gradient.shape()};
      });
      const auto soft = Parts<M>::soft(own);
      const auto softmax = [&](S* weights, S* d_scores, const QueryState<S>& state, const Tile& tile) {
        state.clear(tile) ? softmax_backward<false>(weights, d_scores, call.scale, state, soft, tile)
                          : softmax_backward<true>(weights, d_scores, call.scale, state, own, tile);
      };
      BackwardPass<S>{call, d, tile_finder(mask), softmax}.run(plan, plan.task(n), round);
    });
  }

  auto next = copies.begin();
  for_each_gradient(mask, [&](const View<S>& gradient, const SharedGradient& each) {
    const PoolVector<S>& spare = *next++;
    for (Index at = 0; at < std::ssize(spare); at += spacing(each))
      add_row<S>(gradient.data(), &spare[at], 1, each.size);
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
