// The key with the highest score, for each query and head. A NaN compares false, and so never wins.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "maskattn/backend/cpu/attention_products.hpp"
#include "maskattn/backend/cpu/attention_step.hpp"
#include "maskattn/backend/cpu/attention_tiles.hpp"
#include "maskattn/backend/cpu/query_state.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// What a tile of queries keeps while the keys pass by. Queries run along the lanes.
template <class S>
struct BestSoFar {
  using L = Lanes<S>;

  PerQueryOf<S> scores;
  PerQueryOf<S> keys{};

  BestSoFar() { scores.fill(-L::infinity); }

  void take(const S* tile_scores, const Region& tile) {
    for (Index i = 0; i < tile.queries; i += L::width) {
      L peak = L::load(&scores[i]);
      L best = L::load(&keys[i]);
      L key(static_cast<S>(tile.first.key));
      for (Index j = 0; j < tile.keys; ++j, key = key + L(1)) {
        const L score = L::load(tile_scores + j * tile_stride + i);
        const auto better = peak < score;
        peak = select(better, score, peak);
        best = select(better, key, best);
      }
      peak.store(&scores[i]);
      best.store(&keys[i]);
    }
  }
};

template <class S>
void find_best_keys(const AttentionArguments<S>& call) {
  enum class Buffer { q_transposed, scores, count };
  share_query_tiles(call, [&](std::span<const Region> regions) {
    Workspace<S, Buffer> work(call, Precision::fp32);
    for (const Region& region : regions) {
      const Rows<S> queries =
          copy_rows(work[Buffer::q_transposed], tile_size, call.q.of_queries(region).transposed(), call.scale);
      BestSoFar<S> best;
      for (Index first = 0; first < region.keys; first += tile_size) {
        const Region tile = region.part(0, first, region.queries, std::min(tile_size, region.keys - first));
        work.score(work[Buffer::scores], tile, call.k.of_keys(tile), {queries});
        best.take(work[Buffer::scores], tile);
      }
      const MatrixView<S> y = call.y.of_queries(region);
      for (Index i = 0; i < region.queries; ++i) y(i, 0) = best.keys[i];
    }
  });
}

template <class S>
Index best_key_of_lone_query(const StepArguments<S>& call, const Region& region) {
  const MatrixView<const S> q = call.q.of_queries(region);
  S peak = -Lanes<S>::infinity;
  Index best = 0;
  for (Index first = 0; first < region.keys; first += tile_size) {
    const Index keys = std::min(tile_size, region.keys - first);
    std::array<S, tile_size> scores;
    score_rows<S>(scores.data(), q, {call.k.row(region.first, 0), call.k.row_stride, region.key_rows + first}, keys);
    for (Index j = 0; j < keys; ++j) {
      const S score = call.scale * scores[j];
      best = peak < score ? first + j : best;
      peak = std::max(peak, score);
    }
  }
  return best;
}

/// q and k are packed rows with adjacent columns.
template <class S>
void find_best_keys(const StepArguments<S>& call) {
  if (call.q.rows == 0) return;
  const Index keys = std::ssize(call.table->rows) / call.q.rows;
  parallel_for(call.q.rows, keys * call.heads * call.k.width * element_cost, [&](Index query) {
    for (Index head = 0; head < call.heads; ++head) {
      const Region region = step_region(call, query, head);
      *call.y.row(region.first, query) = static_cast<S>(best_key_of_lone_query(call, region));
    }
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
