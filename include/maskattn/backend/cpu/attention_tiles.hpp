// What the forward and backward attention kernels share: where the tiles lie, and their products.
#pragma once

#include <algorithm>
#include <cmath>

#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/staging.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// All queries and keys of one sequence and head.
template <class S>
Region whole_region(const AttentionArguments<S>& call, Index sequence, Index head) {
  const Index queries = call.queries.length(sequence);
  const Index keys = call.keys.length(sequence);
  const Site first{.sequence = sequence,
                   .head = head,
                   .query = call.align == Align::end ? keys - queries : 0,
                   .length = keys,
                   .query_row = call.queries.offset(sequence),
                   .key_row = call.keys.offset(sequence)};
  return Region{first, queries, keys, call.causal}.part(0, 0, queries, keys);
}

/// The tile of queries that begins with query `first`, with all the keys.
inline Region query_tile(const Region& region, Index first) {
  return region.part(first, 0, std::min(tile_size, region.queries - first), region.keys);
}

using Tiles = PoolVector<Tile>;

/// The kernels see a mask only as this and as a softmax, so their loops and products are compiled once for all masks.
using FindTiles = FunctionRef<void(const Region& queries, Tiles& found)>;

template <class M>
auto tile_finder(const M& mask) {
  return [&mask](const Region& queries, Tiles& found) {
    constexpr Index strip_height = 16;  // whole packets, on every instruction set
    found.clear();
    for_each_visible_tile(mask, queries, tile_size, [&](const Tile& tile) {
      visit_in_strips<tile_size, strip_height>(mask, tile, [&](const Tile& part) { found.push_back(part); });
    });
  };
}

/// A region's shifts (0) or reciprocal sums (1).
template <class S>
S* statistics_of(const AttentionArguments<S>& call, Index which, const Region& region) {
  return call.statistics + (which * call.heads + region.first.head) * call.q.rows + region.first.query_row;
}

/// Multiply-adds of the forward pass for one sequence, without a mask.
template <class S>
Index sequence_cost(const AttentionArguments<S>& call, Index sequence) {
  const Index pairs = (call.queries.length(sequence) + Lanes<S>::width) * (call.keys.length(sequence) + 1);
  return pairs * call.heads * (call.k.width + call.v.width + 4 * element_cost);
}

/// scores[key][query] = keys . queries, where `queries` is transposed and the tile begins at its column `place`.
template <class S>
void score_tile(S* scores, MatrixView<const S> keys, Rows<S> queries, Index place, const Region& tile) {
  tile_product<S>({scores, tile.keys, round_up(tile.queries, Lanes<S>::width), tile_stride}, keys,
                  queries.from(0, place));
}

template <class S>
bool all_finite(Rows<S> m, Index rows, Index cols) {
  using L = Lanes<S>;
  L poison(0);
  for (Index row = 0; row < rows; ++row) {
    L own(0);
    for (Index col = 0; col < cols; col += L::width) own = mul_add(L::load(m.data + row * m.stride + col), L(0), own);
    poison = poison + own;
  }
  return poison.sum() == 0;
}

/// c = weights b, or += . Inside a register tile 0 x NaN is NaN, so if the tile hides something and b is not finite,
/// a plain loop that skips the zeros takes over.
template <class S>
void weighted_sum(MatrixView<S> c, MatrixView<const S> weights, Rows<S> b, Write write, bool partial) {
  if (!partial || all_finite(b, weights.cols, c.cols)) return tile_product(c, weights, b, start_from(c, write));
  for (Index i = 0; i < c.rows; ++i) {
    if (write == Write::assign) std::fill_n(c.row(i), c.cols, S{0});
    for (Index j = 0; j < weights.cols; ++j) {
      if (weights(i, j) != 0) add_row(c.row(i), b.data + j * b.stride, weights(i, j), c.cols);
    }
  }
}

/// m has adjacent columns.
template <class S>
void set_zero(MatrixView<S> m) {
  for (Index i = 0; i < m.rows; ++i)
    for_each_packet<S>(m.cols, [&](Index c, Index n) { Lanes<S>(0).store(m.row(i) + c, n); });
}

/// What one task works in: a list of tiles, and buffers that each hold a tile of scores or of rows.
template <class S>
class Workspace {
 public:
  Workspace(const AttentionInputs<S>& call, Index buffers)
      : size_(tile_stride * round_up(std::max({call.k.width, call.v.width, tile_size}), Lanes<S>::width)),
        storage_(buffers * size_) {}

  S* buffer(Index i) const { return storage_.get() + i * size_; }
  Tiles& tiles() { return tiles_; }

 private:
  Index size_;
  Scratch<S> storage_;
  Tiles tiles_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
