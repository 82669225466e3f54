// Rung 4: the same tiles in SIMD. A tile's scores are one matrix product, and so is its share of the output. Queries
// lie along the lanes, so no maximum and no sum has to cross them.
#pragma once

#include <algorithm>

#include "3_tiled.hpp"

namespace ladder {

inline Rows vectorised(const Rows& q, const Rows& k, const Rows& v) {
  using Lanes = Eigen::Array<float, tile, 1>;  // A number for each query of a tile.
  using Tile = Eigen::Matrix<float, tile, Eigen::Dynamic>;
  Rows y(q.rows(), width);
  Tile scores;
  for (Index t = 0; t < q.rows(); t += tile) {
    const Index count = std::min(tile, q.rows() - t);
    Tile queries = Tile::Zero(tile, width);  // The last tile is filled up with zeros.
    queries.topRows(count) = q.middleRows(t, count) * scale;
    const Lanes positions = Lanes::LinSpaced(0, tile - 1) + static_cast<float>(t);
    Lanes top = Lanes::Constant(hidden);
    Lanes total = Lanes::Zero();
    Tile sum = Tile::Zero(tile, width);

    for (Index s = 0; s <= t; s += tile) {
      const Index keys = std::min(tile, k.rows() - s);
      scores.noalias() = queries * k.middleRows(s, keys).transpose();
      const Lanes before = top;
      for (Index j = 0; j < keys; ++j) {
        auto column = scores.col(j).array();
        column -= fade * (positions - static_cast<float>(s + j));
        if (s == t) column.head(j) = hidden;  // Only a tile on the diagonal needs the comparison.
        top = top.max(column);
      }
      const Lanes shrink = (before - top).exp();
      total *= shrink;
      sum.array().colwise() *= shrink;
      for (Index j = 0; j < keys; ++j) {
        // Below e^-60 a weight is lost in the sum. It is raised to that, as a denormal number would be very slow.
        total += scores.col(j).array() = (scores.col(j).array() - top).max(-60.0F).exp();
      }
      sum.noalias() += scores * v.middleRows(s, keys);
    }
    sum.array().colwise() /= total;
    y.middleRows(t, count) = sum.topRows(count);
  }
  return y;
}

}  // namespace ladder
