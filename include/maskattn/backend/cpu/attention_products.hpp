// The products of one attention tile, and the memory that a task does them in.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/staging.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
bool all_finite(Rows<S> m, Index rows, Index cols) {
  using L = Lanes<S>;
  L poison(0);
  for (Index row = 0; row < rows; ++row) {
    L own(0);
    for (Index col = 0; col < cols; col += L::width) own = mul_add(L::load(m.from(row, col).data), L(0), own);
    poison = poison + own;
  }
  return poison.sum() == 0;
}

/// m has adjacent columns.
template <class S>
void set_zero(MatrixView<S> m) {
  if (m.row_stride == m.cols) m = {m.data, 1, m.rows * m.cols};
  for (Index i = 0; i < m.rows; ++i) std::fill_n(m.row(i), m.cols, S{0});
}

/// How the first product writes to a sum. If it reaches only a part, the whole is zeroed for it.
template <class S>
Write begin_sum(MatrixView<S> sum, bool reaches_all) {
  if (!reaches_all) set_zero(sum);
  return reaches_all ? Write::assign : Write::add;
}

/// The enumerators of `Buffer` name blocks that each hold a tile of scores or of rows, and `Buffer::count` ends them.
template <class S, class Buffer>
class Workspace {
 public:
  Lookahead<S> ahead;

  explicit Workspace(const AttentionInputs<S>& call)
      : size_(tile_stride * round_up(std::max({call.k.width, call.v.width, tile_size}), Lanes<S>::width)),
        storage_(static_cast<Index>(Buffer::count) * size_) {}

  S* operator[](Buffer which) const { return storage_.get() + static_cast<Index>(which) * size_; }

  /// scores[key][query] = keys . queries, where `queries` is transposed.
  void score(S* scores, const Region& tile, MatrixView<const S> keys, Rows<S> queries) {
    tile_product<S>({scores, tile.keys, round_up(tile.queries, Lanes<S>::width), tile_stride}, keys, queries, {},
                    &ahead);
  }

  /// c = weights b, or += . Inside a register tile 0 x NaN is NaN, so if the tile hides something and b is not finite,
  /// a plain loop that skips the zeros takes over.
  void weighted_sum(MatrixView<S> c, Write write, const Tile& tile, MatrixView<const S> weights, Rows<S> b) {
    if (!tile.partial || all_finite(b, weights.cols, c.cols))
      return tile_product(c, weights, b, start_from(c, write), &ahead);
    if (write == Write::assign) set_zero(c);
    for (Index i = 0; i < c.rows; ++i) {
      for (Index j = 0; j < weights.cols; ++j) {
        if (weights(i, j) != 0) add_row(c.row(i), b.from(j).data, weights(i, j), c.cols);
      }
    }
  }

 private:
  Index size_;
  Scratch<S> storage_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
