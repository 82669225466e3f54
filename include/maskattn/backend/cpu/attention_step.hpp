// Attention for decoding, where each query is alone: keys run along the lanes, and are read through a table of rows.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "maskattn/backend/cpu/attention_products.hpp"
#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/softmax.hpp"
#include "maskattn/backend/cpu/tile.hpp"
#include "maskattn/backend/regions.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
Region step_region(const StepArguments<S>& call, Index query, Index head) {
  return lone_region(call, query, head, call.table->sequences[query], call.table->of(query));
}

/// Divides the queries among threads, and calls `visit(region)` for each query and head.
template <class S, class Visit>
void share_lone_queries(const StepArguments<S>& call, const Visit& visit) {
  if (call.q.rows == 0) return;
  const Index keys = std::ssize(call.table->rows) / call.q.rows;
  parallel_for(call.q.rows, keys * call.heads * (call.k.width + call.v.width) * element_cost, [&](Index query) {
    for (Index head = 0; head < call.heads; ++head) visit(step_region(call, query, head));
  });
}

/// y += weights[j] * v[rows[j]] over a few packets of `count` numbers. A row with weight 0 is not read: it may be NaN.
template <int Packets, class S>
void add_weighted_rows(S* y, std::span<const S> weights, Rows<S> v, const Index* rows, Index count = Lanes<S>::width) {
  using L = Lanes<S>;
  const Index n = Packets > 1 ? L::width : count;
  std::array<L, Packets> sums;
  MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[p] = L::load(y + p * L::width, n);
  for (Index j = 0; j < std::ssize(weights); ++j) {
    if (weights[j] == 0) continue;
    const S* row = v.data + rows[j] * v.stride;
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) {
      sums[p] = mul_add(L(weights[j]), L::load(row + p * L::width, n), sums[p]);
    }
  }
  MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[p].store(y + p * L::width, n);
}

/// The online softmax's last state.
template <class S>
struct LoneSoftmax {
  S peak;
  S mass;
};

/// Writes y. The scores are `scale` times the products with q. k and v have adjacent columns.
template <class S, class M>
LoneSoftmax<S> attend_lone_query(S* y, const S* q, S scale, const AttentionInputs<S>& call, const M& bound,
                                 const Region& region) {
  using L = Lanes<S>;
  const Index dk = call.k.width;
  const Index dv = call.v.width;
  std::fill_n(y, dv, S{0});
  S peak = -L::infinity;
  S mass = 0;

  const auto take = [&](const Region& tile) {
    const auto mask = stage<S, LaneAxis::keys>(bound, tile);
    const Index* rows = tile.key_rows != nullptr ? tile.key_rows : rows_in_order.data();
    const Index first_row = tile.key_rows != nullptr ? 0 : tile.first.key_row;
    const S* k = call.k.row(tile.first, first_row);
    const S* v = call.v.row(tile.first, first_row);
    const Index keys = tile.causal ? std::min(tile.keys, tile.first.query + 1 - tile.first.key) : tile.keys;
    std::array<S, tile_size> scores;
    score_rows(std::span(scores.data(), keys), std::span(q, dk), Rows<S>{k, call.k.row_stride}, rows, scale);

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
      const S rescale = std::exp(old_peak - peak);
      mass *= rescale;
      scale_row(y, y, rescale, dv);
    }
    mass += added.sum();
    const Rows<S> values{v, call.v.row_stride};
    const std::span<const S> weights(scores.data(), keys);
    Index c = 0;
    for (; c + 4 * L::width <= dv; c += 4 * L::width) add_weighted_rows<4>(y + c, weights, values.from(0, c), rows);
    for (; c + 2 * L::width <= dv; c += 2 * L::width) add_weighted_rows<2>(y + c, weights, values.from(0, c), rows);
    for (; c < dv; c += L::width) add_weighted_rows<1>(y + c, weights, values.from(0, c), rows, dv - c);
  };
  if (region.keys > tile_size) {
    for_each_visible_tile(bound, region, tile_size, take);
  } else if (region.keys > 0) {  // its bounds would cost more than they could save
    take(region);
  }
  if (mass != 0) scale_row(y, y, 1 / mass, dv);
  return {peak, mass};
}

/// q, k and v are packed rows with adjacent columns.
template <class S, class M>
void attend_step(const StepArguments<S>& call, const M& mask) {
  share_lone_queries(call, [&](const Region& region) {
    const Site& at = region.first;
    attend_lone_query<S>(call.y.row(at, at.query_row), call.q.row(at, at.query_row), call.scale, call, mask, region);
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
