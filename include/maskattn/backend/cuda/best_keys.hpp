// The key with the highest score, for each query and head. A warp takes a query, with keys along its lanes, in fp32.
#pragma once

#include <utility>

#include "maskattn/backend/cuda/attention_rows.hpp"

namespace maskattn::detail::gpu {

/// For a region of one query. A NaN compares false, and so never wins.
MASKATTN_DEVICE void write_best_key(const AttentionInputs<float>& call, const Heads<float>& y, const Region& row) {
  float peak = -infinity;
  Index best = 0;
  for (Index j = lane_index(); j < row.keys; j += warp_size) {
    const float score = product_at(call, row.at(0, j)) * call.scale;
    if (peak < score) {
      peak = score;
      best = j;
    }
  }
  const bool ties = peak == warp_reduce(peak, Larger{});
  const float lowest = warp_reduce(ties ? static_cast<float>(best) : infinity, Smaller{});
  if (lane_index() == 0) *y.row(row.first, row.first.query_row) = lowest;
}

/// A block for each tile of queries and head.
template <class S>
struct BestKeysKernel : Kernel, AttentionInputs<S> {
  SequenceTable queries;
  SequenceTable keys;
  Align align;
  Heads<S> y;

  MASKATTN_DEVICE void operator()() const {
    const Index tile = block_index() % queries.tiles;
    const Region own = stripe<Side::queries>(
        whole_region(*this, queries.sequence_of(tile), block_index() / queries.tiles), queries.start_of(tile));
    for (int i = warp_index(); i < own.queries; i += threads / warp_size) {
      write_best_key(*this, y, own.part(i, 0, 1, own.keys));
    }
  }
};

template <class S>
void find_best_keys(const AttentionArguments<S>& call) {
  const DeviceSequences queries = DeviceSequences::of(call.queries);
  const DeviceSequences keys = DeviceSequences::of(call.keys);
  launch("the best keys", queries.table().tiles * call.heads,
         BestKeysKernel<S>{{}, call, queries.table(), keys.table(), call.align, call.y});
}

template <class S>
struct BestKeysStepKernel : KernelByWarp {
  StepArguments<S> call;
  StepTable table;

  MASKATTN_DEVICE void operator()() const {
    const Index query = item() / call.heads;
    if (query < call.q.rows) write_best_key(call, call.y, table.region(call, query, item() % call.heads));
  }
};

template <class S>
void find_best_keys(StepArguments<S> call) {
  const DeviceKeyTable copy(*std::exchange(call.table, nullptr));
  launch("a step's best keys", KernelByWarp::blocks_for(call.q.rows * call.heads),
         BestKeysStepKernel<S>{{}, call, copy.table()});
}

}  // namespace maskattn::detail::gpu
