// Fused attention, backward: each tile's weights are computed again from the saved maximum and sum.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/attention_tiles.hpp"
#include "maskattn/backend/cpu/softmax.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The key tiles whose number leaves `remainder` when divided by `period`.
struct KeyTiles {
  Index period = 1;
  Index remainder = 0;
};

/// Loads what the forward pass saved, and dy . y, which every weight's gradient is measured against.
template <class S>
void restore(QueryState<S>& state, const AttentionArguments<S>& call, const Region& region, Rows<S> dy) {
  const MatrixView<S> y = query_block(call.y, call.value_width(), region);
  std::copy_n(statistics_of(call, 0, region), region.queries, state.peak.begin());
  std::copy_n(statistics_of(call, 1, region), region.queries, state.mass.begin());
  for (Index i = 0; i < region.queries; ++i) state.extra[i] = dot<S>(dy.data + i * dy.stride, y.row(i), y.cols);
}

template <class S, class M>
void attend_query_tile_backward(const AttentionArguments<S>& call, const M& mask, const AttentionGradients<S>& d,
                                const Region& region, KeyTiles mine, const TileBuffers<S>& buffers) {
  const Index dk = call.key_width();
  const Index dv = call.value_width();
  S* weights = buffers[0];
  S* d_scores = buffers[1];
  QueryState<S> state(call, region);
  Rows<S> q;
  Rows<S> dy;
  Rows<S> q_transposed;
  Rows<S> dy_transposed;

  for_each_visible_tile(mask, region, tile_size, [&](const Region& tile, bool partial) {
    if (tile.first.key / tile_size % mine.period != mine.remainder) return;
    if (q.data == nullptr) {  // not before now, as a sparse mask leaves most calls without a tile
      q = right_hand_side(query_block(call.q, dk, region), buffers[2]);
      dy = right_hand_side(query_block(d.y, dv, region), buffers[3]);
      q_transposed = copy_rows(buffers[4], tile_size, query_block(call.q, dk, region).transposed(), call.scale);
      dy_transposed = copy_rows(buffers[5], tile_size, query_block(d.y, dv, region).transposed());
      restore(state, call, region, dy);
    }
    const MatrixView<const S> k = key_block(call.k, dk, tile);
    score_tile(weights, k, q_transposed, tile);
    score_tile(d_scores, key_block(call.v, dv, tile), dy_transposed, tile);
    softmax_backward(weights, d_scores, call.scale, state, mask, tile, partial);

    const MatrixView<const S> p{weights, tile.keys, tile.queries, tile_size};
    const MatrixView<const S> ds{d_scores, tile.keys, tile.queries, tile_size};
    if (d.v.data) weighted_sum(key_block(d.v, dv, tile), p, dy, Write::add, partial);
    if (d.k.data) weighted_sum(key_block(d.k, dk, tile), ds, q, Write::add, partial);
    if (d.q.data) {
      weighted_sum(query_block(d.q, dk, tile), ds.transposed(), right_hand_side(k, buffers[6]), Write::add, partial);
    }
  });
}

/// Divides the backward pass among workers that never write to one place, so it needs no atomics. The division depends
/// on the shapes alone.
///
/// Many sequences are dealt out whole. A few long ones are cut into n x n classes of tiles, by tile number modulo n,
/// and in round r worker i takes class (i, i + r). Either way the workers share no row of q, k or v, and in rounds no
/// (query, key) pair.
struct BackwardPlan {
  static constexpr Index most_workers = 16;

  Index workers = 1;
  bool in_rounds = false;

  template <class S, class M>
  BackwardPlan(const AttentionArguments<S>& call, const M& mask) {
    bool learns_pairs = false;
    for_each_leaf(mask, [&]<class Leaf>(const Leaf& /*leaf*/) {
      learns_pairs = learns_pairs || (Leaf::varies == Varies::by_pair && Leaf::kind.differentiable);
    });
    const Index count = call.queries.count();
    const Index tiles = ceil_div(std::max(call.queries.longest(), call.keys.longest()), tile_size);
    in_rounds = tiles > 1 && (learns_pairs || tiles > 2 * count);
    workers = std::clamp<Index>(in_rounds ? ceil_div(tiles, 2) : count, 1, most_workers);
  }

  /// Whether two workers may add to one element of this leaf's gradient. Each then gets a copy of its own.
  template <class Leaf>
  bool contested(const Leaf& leaf) const {
    if constexpr (Leaf::kind.differentiable) {
      if (leaf.gradient.data() == nullptr) return false;
      if (Leaf::varies != Varies::by_pair) return Leaf::varies == Varies::never || Leaf::varies == Varies::by_offset;
      const Axes& sizes = leaf.gradient.shape().padded();
      return in_rounds ? sizes[2] == 1 || sizes[3] == 1 : sizes[0] == 1;
    }
    return false;
  }

  /// Calls `visit(leaf, first)` for each contested leaf, with its place among the copies. Returns their total size.
  template <class M, class Visit>
  Index for_each_contested(M& mask, const Visit& visit) const {
    Index size = 0;
    for_each_leaf(mask, [&]<class Leaf>(Leaf& leaf) {
      if constexpr (Leaf::kind.differentiable) {
        if (!contested(leaf)) return;
        visit(leaf, size);
        size += round_up(leaf.gradient.shape().size(), 16);  // whole cache lines
      }
    });
    return size;
  }
};

template <class S, class M>
void attend_backward(const AttentionArguments<S>& call, const M& mask, const AttentionGradients<S>& d) {
  const BackwardPlan plan(call, mask);
  const Index count = call.queries.count();
  const Index rounds = plan.in_rounds ? plan.workers : 1;
  const Index copy_size = plan.for_each_contested(mask, [](const auto& /*leaf*/, Index /*first*/) {});
  PoolVector<S> copies(plan.workers * copy_size);

  for (Index round = 0; round < rounds; ++round) {
    parallel_for(plan.workers, 3 * head_cost(call) * call.heads / (plan.workers * rounds), [&](Index worker) {
      M own = mask;
      plan.for_each_contested(own, [&](auto& leaf, Index first) {
        leaf.gradient = {copies.data() + worker * copy_size + first, leaf.gradient.shape()};
      });
      const TileBuffers<S> buffers(call, 7);
      const KeyTiles keys{rounds, (worker + round) % rounds};
      const Index begin = plan.in_rounds ? 0 : worker * count / plan.workers;
      const Index end = plan.in_rounds ? count : (worker + 1) * count / plan.workers;
      for (Index sequence = begin; sequence < end; ++sequence) {
        for (Index head = 0; head < call.heads; ++head) {
          const Region whole = whole_region(call, sequence, head);
          for (Index tile = worker % rounds; tile * tile_size < whole.queries; tile += rounds) {
            attend_query_tile_backward(call, own, d, query_tile(whole, tile), keys, buffers);
          }
        }
      }
    });
  }

  plan.for_each_contested(mask, [&](const auto& leaf, Index first) {
    for (Index worker = 0; worker < plan.workers; ++worker) {
      add_row<S>(leaf.gradient.data(), copies.data() + worker * copy_size + first, 1, leaf.gradient.shape().size());
    }
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
