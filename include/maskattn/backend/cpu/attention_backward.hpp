// Fused attention, backward: each tile's weights are computed again from the saved shift and sum.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/attention_plan.hpp"
#include "maskattn/backend/cpu/attention_products.hpp"
#include "maskattn/backend/cpu/backward_cutoffs.hpp"
#include "maskattn/backend/cpu/softmax.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
using BackwardSoftmax = FunctionRef<void(S* weights, S* d_scores, const BackwardState<S>& state, const Tile& tile)>;

template <class S>
struct BackwardPass {
  const AttentionArguments<S>& call;
  const AttentionGradients<S>& d;
  const BackwardCutoffs<S>& cutoffs;
  BackwardSoftmax<S> softmax;

  void run(const BackwardPlan& plan, const BackwardPlan::Task& task, Index round) const {
    PoolVector<Region> regions;
    plan.for_each_region(call, task, round, [&](const Region& region) {
      regions.push_back(query_tile(region, 0));  // even without queries, as the keys' gradients must be zeroed
      for (Index i = tile_size; i < region.queries; i += tile_size) regions.push_back(query_tile(region, i));
    });

    // The first round begins every sum, each at its first use, while its rows are on their way to the cache.
    Work work(call, wanted_cpu_precision());
    std::pair<Index, Index> begun{-1, -1};
    const auto find = [&](QueryTile& queries) { cutoffs.find(queries.region, queries.tiles); };
    for_each_query_tile(regions, find, [&](const QueryTile& now, const QueryTile& next) {
      const Region& region = now.region;
      const std::pair keys{region.first.sequence, region.first.head / call.k.group};
      Writes writes;
      if (round == 0 && d.q.data) writes.q = begin_sum(d.q.of_queries(region), now.first_tile_has_every_query());
      if (round == 0 && std::exchange(begun, keys) != keys) {
        const bool reaches_all = now.has_every_key_once();
        if (d.k.data) writes.k = begin_sum(d.k.of_keys(region), reaches_all);
        if (d.v.data) writes.v = begin_sum(d.v.of_keys(region), reaches_all);
      }
      if (!now.tiles.empty()) differentiate(now, next, writes, work);
      if (call.computed_pairs != nullptr) *call.computed_pairs += now.pairs();
    });
  }

 private:
  enum class Buffer { weights, d_scores, q, dy, q_transposed, dy_transposed, k, count };
  using Work = Workspace<S, Buffer>;

  struct Writes {
    Write q = Write::add;
    Write k = Write::add;
    Write v = Write::add;
  };

  void differentiate(const QueryTile& now, const QueryTile& next, Writes writes, Work& work) const {
    const Region& region = now.region;
    S* weights = work[Buffer::weights];
    S* d_scores = work[Buffer::d_scores];
    const auto in_rows = [&](const Heads<const S>& x, Buffer buffer) {
      return work.shared_factor(region, right_hand_side(x.of_queries(region), work[buffer]), region.queries, x.width,
                                buffer);
    };
    const RightFactor<S> q = in_rows(call.q, Buffer::q);
    const RightFactor<S> dy = in_rows(d.y, Buffer::dy);
    const Rows<S> scaled_q =
        copy_rows(work[Buffer::q_transposed], tile_size, call.q.of_queries(region).transposed(), call.scale);
    const auto q_transposed = work.shared_factor(region, scaled_q, call.q.width, region.queries, Buffer::q_transposed);
    const auto dy_transposed =
        work.shared_factor(region, transposed_dy(region, work), d.y.width, region.queries, Buffer::dy_transposed);
    const Rows<S> y_transposed = copy_rows<S>(d_scores, tile_size, call.y.of_queries(region).transposed());
    const BackwardState<S> state(call, region, dy_transposed.numbers, y_transposed, d.lse);
    work.ahead.clear();
    if (!next.tiles.empty()) expect_queries(next.region, work.ahead);

    for (const Tile& found : now.tiles) {
      if (const Tile* later = now.after(found, next)) expect_keys(*later, work.ahead);
      const Tile tile{found, found.partial || state.hides_queries};
      const Index place = state.place(tile);
      const MatrixView<const S> k = call.k.of_keys(tile);
      work.score(weights, tile, k, q_transposed.from(0, place));
      work.score(d_scores, tile, call.v.of_keys(tile), dy_transposed.from(0, place));
      softmax(weights, d_scores, state, tile);

      const MatrixView<const S> p{weights, tile.keys, tile.queries, tile_stride};
      const MatrixView<const S> ds{d_scores, tile.keys, tile.queries, tile_stride};
      if (d.v.data) work.weighted_sum(d.v.of_keys(tile), writes.v, tile, p, dy.from(place));
      if (d.k.data) work.weighted_sum(d.k.of_keys(tile), writes.k, tile, ds, q.from(place));
      if (d.q.data) {
        work.weighted_sum(d.q.of_queries(tile), writes.q, tile, ds.transposed(), {right_hand_side(k, work[Buffer::k])});
      }
      writes.q = Write::add;
    }
  }

  /// Rounded as the products will round it, so that dy . y agrees with their dy . v.
  Rows<S> transposed_dy(const Region& region, const Work& work) const {
    const MatrixView<const S> dy = d.y.of_queries(region).transposed();
    if constexpr (std::same_as<S, float>) {
      const auto round = [](Lanes<S> x) { return rounded_to_bf16(x); };
      if (work.in_bf16(region)) return transform_rows(work[Buffer::dy_transposed], tile_size, dy, round);
    }
    return copy_rows(work[Buffer::dy_transposed], tile_size, dy);
  }

  void expect_queries(const Region& region, Prefetcher<S>& ahead) const {
    if (d.q.data) ahead.add(d.q.of_queries(region));
    ahead.add(call.y.of_queries(region));
    ahead.add(d.y.of_queries(region));
    ahead.add(call.q.of_queries(region));
  }

  void expect_keys(const Region& tile, Prefetcher<S>& ahead) const {
    if (d.k.data) ahead.add(d.k.of_keys(tile));
    if (d.v.data) ahead.add(d.v.of_keys(tile));
    ahead.add(call.v.of_keys(tile));
    ahead.add(call.k.of_keys(tile));
  }
};

/// Calls `use` with the softmax of a mask whose tensors' gradients add up at these addresses.
template <class S>
using WithSoftmax = FunctionRef<void(std::span<S* const> gradients, FunctionRef<void(BackwardSoftmax<S>)> use)>;

/// `shared` describes each of the mask's `gradients`.
template <class S>
void run_plan(const BackwardPlan& plan, const AttentionArguments<S>& call, const AttentionGradients<S>& d,
              const BackwardCutoffs<S>& cutoffs, std::span<S* const> gradients, std::span<const SharedGradient> shared,
              WithSoftmax<S> with_softmax) {
  // Copy 0 is the gradient itself. The others are a whole number of cache lines apart.
  const auto spacing = [](const SharedGradient& each) { return round_up(each.size, 16); };
  PoolVector<PoolVector<S>> copies;
  for (const SharedGradient& each : shared) copies.emplace_back((plan.copies(each.sharing) - 1) * spacing(each));

  for (Index round = 0; round < plan.rounds(); ++round) {
    parallel_for(plan.tasks(), task_cost, [&](Index n) {
      PoolVector<S*> own(gradients.begin(), gradients.end());
      for (std::size_t i = 0; i < own.size(); ++i) {
        const Index copy = plan.copy_for(plan.task(n), shared[i].sharing);
        if (copy > 0) own[i] = copies[i].data() + (copy - 1) * spacing(shared[i]);
      }
      with_softmax(own, [&](BackwardSoftmax<S> softmax) {
        BackwardPass<S>{call, d, cutoffs, softmax}.run(plan, plan.task(n), round);
      });
    });
  }

  for (std::size_t i = 0; i < copies.size(); ++i) {
    for (Index at = 0; at < std::ssize(copies[i]); at += spacing(shared[i])) {
      add_row<S>(gradients[i], &copies[i][at], 1, shared[i].size);
    }
  }
}

template <class S>
void differentiate_tiles(const AttentionArguments<S>& call, const AttentionGradients<S>& d, const TileSearch<S>& search,
                         std::span<S* const> gradients, std::span<const SharedGradient> shared,
                         WithSoftmax<S> with_softmax) {
  const BackwardCutoffs<S> cutoffs(call, d, search);
  for (PoolVector<Index>& sequences : of_similar_length(call)) {
    run_plan<S>(BackwardPlan(call, std::move(sequences), shared), call, d, cutoffs, gradients, shared, with_softmax);
  }
}

/// Calls `visit(leaf)` for each of the mask's tensors that wants a gradient.
template <class M, class Visit>
void for_each_gradient(M& mask, const Visit& visit) {
  for_each_operand(mask, [&](auto& leaf) {
    if (leaf.wants_gradient() && leaf.gradient.shape().size() > 0) visit(leaf);
  });
}

template <class S, class M>
void attend_backward(const AttentionArguments<S>& call, const M& mask, const AttentionGradients<S>& d) {
  PoolVector<S*> gradients;
  PoolVector<SharedGradient> shared;
  for_each_gradient(mask, [&]<class Leaf>(const Leaf& leaf) {
    const Shape& shape = leaf.gradient.shape();
    gradients.push_back(leaf.gradient.data());
    shared.push_back({leaf.rule.sharing(shape), shape.size(), Leaf::varies == Varies::by_pair});
  });
  const auto with_softmax = [&](std::span<S* const> places, FunctionRef<void(BackwardSoftmax<S>)> use) {
    M own = mask;
    [[maybe_unused]] auto place = places.begin();
    for_each_gradient(own, [&](auto& leaf) {
      leaf.gradient = {*place++, leaf.gradient.shape(), leaf.gradient.strides()};
    });
    const auto soft = Parts<M>::soft(own);
    use([&](S* weights, S* d_scores, const BackwardState<S>& state, const Tile& tile) {
      if (state.clear(tile)) {
        softmax_backward<false>(weights, d_scores, call.scale, state, soft, tile);
      } else {
        softmax_backward<true>(weights, d_scores, call.scale, state, own, tile);
      }
    });
  };
  differentiate_tiles<S>(call, d, MaskedTileSearch<Pass::backward, S, M>(call, mask), gradients, shared, with_softmax);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
