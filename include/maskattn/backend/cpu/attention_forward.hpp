// Fused attention, forward: a tile of queries meets each tile of keys, and no T x T matrix ever exists.
#pragma once

#include "maskattn/backend/cpu/attention_tiles.hpp"
#include "maskattn/backend/cpu/softmax.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S, class M>
void attend_query_tile(const AttentionArguments<S>& call, const M& mask, const Region& region,
                       const TileBuffers<S>& buffers) {
  const Index dk = call.key_width();
  const Index dv = call.value_width();
  const Rows<S> queries = copy_rows(buffers[0], tile_size, query_block(call.q, dk, region).transposed(), call.scale);
  S* scores = buffers[1];
  const MatrixView<S> sums{buffers[2], region.queries, dv, round_up(dv, Lanes<S>::width)};
  QueryState<S> state(call, region);

  Write write = Write::assign;
  for_each_visible_tile(mask, region, tile_size, [&](const Region& tile, bool partial) {
    score_tile(scores, key_block(call.k, dk, tile), queries, tile);
    softmax_forward(scores, state, mask, tile, partial);
    for (Index i = 0; write == Write::add && i < tile.queries; ++i) {
      if (state.extra[i] != 1) scale_row(sums.row(i), sums.row(i), state.extra[i], dv);
    }
    const MatrixView<const S> weights{scores, tile.queries, tile.keys, 1, tile_size};
    weighted_sum(sums, weights, right_hand_side(key_block(call.v, dv, tile), buffers[3]), write, partial);
    write = Write::add;
  });

  using L = Lanes<S>;
  for (Index i = 0; i < region.queries; i += L::width) {
    const L mass = L::load(&state.mass[i]);
    const L inverse = select(mass == L(0), L(0), L(1) / mass);
    inverse.store(&state.mass[i]);
    finite_shift(L::load(&state.peak[i])).store(statistics_of(call, 0, region) + i, region.queries - i);
    inverse.store(statistics_of(call, 1, region) + i, region.queries - i);
  }
  const MatrixView<S> y = query_block(call.y, dv, region);
  for (Index i = 0; i < region.queries; ++i) {
    if (state.mass[i] == 0) {  // it saw no key
      std::fill_n(y.row(i), dv, S{0});
    } else {
      scale_row(y.row(i), sums.row(i), state.mass[i], dv);
    }
  }
}

template <class S, class M>
void attend(const AttentionArguments<S>& call, const M& mask) {
  // Number the query tiles of all sequences, each with all its heads.
  PoolVector<Index> first_task{0};
  for (Index i = 0; i < call.queries.count(); ++i) {
    first_task.push_back(first_task.back() + call.heads * ceil_div(call.queries.length(i), tile_size));
  }
  const Index tasks = first_task.back();
  if (tasks == 0) return;

  parallel_ranges(tasks, head_cost(call) * call.heads / tasks, [&](Index begin, Index end) {
    const TileBuffers<S> buffers(call, 4);
    Index sequence = std::ranges::upper_bound(first_task, begin) - first_task.begin() - 1;
    for (Index task = begin; task < end; ++task) {
      while (task >= first_task[sequence + 1]) ++sequence;
      const Index tiles = ceil_div(call.queries.length(sequence), tile_size);
      const Index n = task - first_task[sequence];
      attend_query_tile(call, mask, query_tile(whole_region(call, sequence, n / tiles), n % tiles), buffers);
    }
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
