// Rung 3: tiles (Dao et al. 2022). A tile of keys serves many queries while it is in the cache, the sums shrink once
// for each tile, and a tile that the mask hides is never touched.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "head.hpp"

namespace ladder {

inline constexpr Index tile = 64;

/// One query's softmax so far.
struct Running {
  float top = hidden;
  float total = 0;
  std::array<float, width> sum{};

  void add_keys(const Rows& q, const Rows& k, const Rows& v, Index t, Index first, Index count) {
    std::array<float, tile> scores{};
    float higher = top;
    for (Index j = 0; j < count; ++j) higher = std::max(higher, scores[j] = score(q, k, t, first + j));
    const float shrink = std::exp(top - higher);
    for (float& x : sum) x *= shrink;
    total *= shrink;
    top = higher;
    for (Index j = 0; j < count; ++j) {
      const float weight = std::exp(scores[j] - top);
      for (Index c = 0; c < width; ++c) sum[c] += weight * v(first + j, c);
      total += weight;
    }
  }
};

inline Rows tiled(const Rows& q, const Rows& k, const Rows& v) {
  Rows y(q.rows(), width);
  for (Index t = 0; t < q.rows(); t += tile) {
    const Index queries = std::min(tile, q.rows() - t);
    std::array<Running, tile> running;
    // Past the diagonal all is hidden. The library finds that out for any mask, by bounding its formula over the tile.
    for (Index s = 0; s <= t; s += tile) {
      for (Index i = 0; i < queries; ++i) running[i].add_keys(q, k, v, t + i, s, std::min(tile, k.rows() - s));
    }
    for (Index i = 0; i < queries; ++i) {
      for (Index c = 0; c < width; ++c) y(t + i, c) = running[i].sum[c] / running[i].total;
    }
  }
  return y;
}

}  // namespace ladder
