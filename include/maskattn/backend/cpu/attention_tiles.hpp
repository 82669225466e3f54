// What the forward and backward attention kernels share: where a tile lies, and its products.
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

inline Region query_tile(const Region& whole, Index tile) {
  return whole.part(tile * tile_size, 0, std::min(tile_size, whole.queries - tile * tile_size), whole.keys);
}

/// The part of q, y or their gradients that belongs to a region.
template <class T>
MatrixView<T> query_block(const MatrixView<T>& m, Index width, const Region& region) {
  return m.block(region.first.query_row, region.first.head * width, region.queries, width);
}

/// The same for k and v.
template <class T>
MatrixView<T> key_block(const MatrixView<T>& m, Index width, const Region& region) {
  return m.block(region.first.key_row, region.first.head * width, region.keys, width);
}

/// A region's largest scores (0) or reciprocal sums (1).
template <class S>
S* statistics_of(const AttentionArguments<S>& call, Index which, const Region& region) {
  return call.statistics + (which * call.heads + region.first.head) * call.q.rows + region.first.query_row;
}

/// Multiply-adds of the forward pass for each head, without a mask.
template <class S>
Index head_cost(const AttentionArguments<S>& call) {
  const Index pairs = (call.q.rows + Lanes<S>::width * call.queries.count()) * call.keys.longest();
  return pairs * (call.key_width() + call.value_width() + 4 * element_cost);
}

/// scores[key][query] = keys . queries, where the queries are already transposed.
template <class S>
void score_tile(S* scores, MatrixView<const S> keys, Rows<S> queries, const Region& tile) {
  tile_product<S>({scores, tile.keys, round_up(tile.queries, Lanes<S>::width), tile_size}, keys, queries);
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

/// One task's buffers, each of `tile_size` x `width` numbers.
template <class S>
class TileBuffers {
 public:
  TileBuffers(const AttentionInputs<S>& call, Index count)
      : size_(tile_size * round_up(std::max({call.key_width(), call.value_width(), tile_size}), Lanes<S>::width)),
        storage_(count * size_) {}

  S* operator[](Index i) const { return storage_.get() + i * size_; }

 private:
  Index size_;
  Scratch<S> storage_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
