// Reduces the rows of each sequence of a batch, without planning a statement for each.
#pragma once

#include <algorithm>
#include <array>

#include "maskattn/backend/cpu/statement_loops.hpp"

namespace maskattn::detail {

inline namespace MASKATTN_ISA {

/// y has a row for each sequence, which for an empty one is zeros. The columns of both are adjacent.
template <class S>
void reduce_sequences(MatrixView<S> y, MatrixView<const S> x, const Sequences& sequences, Reduce reduce) {
  if (y.rows == 0 || y.cols == 0) return;
  parallel_for(y.rows, (x.rows / y.rows + 8) * std::max(x.cols, 2 * Lanes<S>::width) * element_cost, [&](Index i) {
    const MatrixView<const S> rows = x.block(sequences.offset(i), 0, sequences.length(i), x.cols);
    if (rows.rows == 0) {
      std::fill_n(y.row(i), y.cols, 0);
    } else if (reduce == Reduce::sum && x.cols <= Lanes<S>::width && rows.rows <= 8 * Lanes<S>::width) {
      Lanes<S> total(0);  // choosing among the tile's loops would take as long as this one
      for (Index row = 0; row < rows.rows; ++row) total = total + Lanes<S>::load(rows.row(row), x.cols);
      total.store(y.row(i), y.cols);
    } else if (rows.rows <= LoopNest<S>::most_terms) {
      reduce_tile<S>({y.row(i), rows.rows, y.cols, 0}, rows, reduce, Write::assign);
    } else {
      const View<const S> all(rows.data, {rows.rows, rows.cols}, {rows.row_stride, 1});
      std::array operands{LoopOperand<S>(all), LoopOperand<S>(Output<S>{{y.row(i), {y.cols}}})};
      run_statement<S>(all.shape(), {reduce, operands});
    }
  });
}

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail
