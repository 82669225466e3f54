// Attention for decoding, where each query is alone: keys run along the lanes, and are read through a table of rows.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/softmax.hpp"
#include "maskattn/backend/regions.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
Region step_region(const StepArguments<S>& call, Index query, Index head) {
  return lone_region(call, query, head, call.table->sequences[query], call.table->of(query));
}

template <class S, class M>
void attend_lone_query(const StepArguments<S>& call, const M& bound, const Region& region) {
  using L = Lanes<S>;
  const Index dk = call.k.width;
  const Index dv = call.v.width;
  const S* q = call.q.row(region.first, region.first.query_row);
  const S* k = call.k.row(region.first, 0);
  const S* v = call.v.row(region.first, 0);
  S* y = call.y.row(region.first, region.first.query_row);
  std::fill_n(y, dv, S{0});
  S peak = -L::infinity;
  S mass = 0;

  for_each_visible_tile(bound, region, tile_size, [&](const Region& tile) {
    const auto mask = stage<S, LaneAxis::keys>(bound, tile);
    const Index* rows = tile.key_rows;
    const Index keys = tile.causal ? std::min(tile.keys, tile.first.query + 1 - tile.first.key) : tile.keys;
    std::array<S, tile_size> scores;
    for (Index j = 0; j < keys; ++j) scores[j] = dot(q, k + rows[j] * call.k.row_stride, dk) * call.scale;

    L highest(peak);
    for (Index j = 0; j < keys; j += L::width) {
      const L score = masked_score(mask, InTile<S>{0, j}, L::load(&scores[j], keys - j));
      const L inside = only_first(keys - j, score, -L::infinity);
      inside.store(&scores[j]);
      highest = larger(highest, inside);
    }
    const S old_peak = std::exchange(peak, highest.largest());
    const L shift = finite_shift(L(peak));
    L added(0);
    for (Index j = 0; j < keys; j += L::width) {
      const L weight = masked_weight(mask, InTile<S>{0, j}, L::load(&scores[j]) - shift);
      weight.store(&scores[j]);
      added = added + weight;
    }

    if (mass != 0) {
      const S shrink = std::exp(old_peak - peak);
      mass *= shrink;
      scale_row(y, y, shrink, dv);
    }
    mass += added.sum();
    for_each_packet<S>(dv, [&](Index c, Index n) {
      L total = L::load(y + c, n);
      for (Index j = 0; j < keys; ++j) {
        if (scores[j] != 0) total = mul_add(L(scores[j]), L::load(v + rows[j] * call.v.row_stride + c, n), total);
      }
      total.store(y + c, n);
    });
  });
  if (mass != 0) scale_row(y, y, 1 / mass, dv);
}

/// q, k and v are packed rows with adjacent columns.
template <class S, class M>
void attend_step(const StepArguments<S>& call, const M& mask) {
  if (call.q.rows == 0) return;
  const Index keys = std::ssize(call.table->rows) / call.q.rows;
  parallel_for(call.q.rows, keys * call.heads * (call.k.width + call.v.width) * element_cost, [&](Index query) {
    for (Index head = 0; head < call.heads; ++head) attend_lone_query(call, mask, step_region(call, query, head));
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
