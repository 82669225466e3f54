// Matrix products of any size: cache blocks of register tiles, with the work that follows a linear layer fused in.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/dropout.hpp"
#include "maskattn/backend/cpu/parallel.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// A right-hand side as panels of `panel_width` columns.
template <class S>
struct Panels {
  const S* data = nullptr;
  Index row_stride = 0;
  Index panel_stride = 0;

  Rows<S> from(Index row, Index col) const {
    return {data + col / panel_width<S> * panel_stride + row * row_stride, row_stride};
  }
};

/// A right-hand side made ready: in place if that is as fast, or else a copy in which each panel is one run of memory.
template <class S>
class PackedPanels {
 public:
  /// b must outlive its use. The memory of an earlier copy is used again.
  void assign(MatrixView<const S> b) {
    if (readable_in_place(b)) {
      panels_ = {b.data, b.row_stride, panel_width<S>};
      return;
    }
    const Index stride = round_up(std::min(b.cols, panel_width<S>), Lanes<S>::width);
    const Index count = ceil_div(b.cols, panel_width<S>);
    const Index size = count * b.rows * stride;
    if (size > capacity_ || storage_.get() == nullptr) {
      storage_ = Scratch<S>(size);
      capacity_ = size;
    }
    panels_ = {storage_.get(), stride, b.rows * stride};
    parallel_for(count, b.rows * stride * element_cost, [&](Index p) {
      const Index col = p * panel_width<S>;
      copy_rows(storage_.get() + p * panels_.panel_stride, stride,
                b.block(0, col, b.rows, std::min(panel_width<S>, b.cols - col)));
    });
  }

  const Panels<S>& panels() const { return panels_; }

 private:
  Scratch<S> storage_;
  Index capacity_ = 0;
  Panels<S> panels_;
};

/// Applies the epilogue to the block `c`, whose corner is at (row, col) of the whole result.
template <class S>
void finish_block(MatrixView<S> c, Index row, Index col, const Epilogue<S>& epilogue) {
  using L = Lanes<S>;
  const bool relu = epilogue.relu;
  const bool drops = epilogue.dropout.active();
  const MatrixView<const S> residual = epilogue.residual;
  if (!relu && !drops && residual.data == nullptr) return;

  const DropoutLanes<S> pattern(epilogue.dropout);
  for (Index i = 0; i < c.rows; ++i) {
    const std::uint32_t seed = drops ? epilogue.dropout.row_seed(epilogue.sequences.row_id(row + i)) : 0;
    for (Index j = 0; j < c.cols; j += L::width) {
      L y = L::load(c.row(i) + j, c.cols - j);
      if (relu) y = op::Relu::value(y);
      if (drops) y = y * pattern.along_row(seed, col + j);
      if (residual.data != nullptr) y = y + L::load(residual.row(row + i) + col + j, c.cols - j);
      y.store(c.row(i) + j, c.cols - j);
    }
  }
}

template <class S>
void multiply(MatrixView<S> c, MatrixView<const S> a, const Panels<S>& b, const Epilogue<S>& epilogue) {
  // One task's rows of a stay in the second-level cache, and a panel of b near the first, while the tiles pass over it.
  constexpr Index most_rows = 24 * tile_rows;
  constexpr Index block_cols = 2 * panel_width<S>;
  constexpr Index block_depth = 256;
  if (c.rows == 0) return;
  const Index block_rows = round_up(ceil_div(c.rows, ceil_div(c.rows, most_rows)), tile_rows);
  const Index across = ceil_div(c.cols, block_cols);
  const Index cost =
      std::max<Index>(block_rows, 16) * std::min(block_cols, c.cols) * a.cols;  // few rows wait on memory

  parallel_for(ceil_div(c.rows, block_rows) * across, cost, [&](Index block) {
    const Index row = block / across * block_rows;
    const Index rows = std::min(block_rows, c.rows - row);
    const Index first = block % across * block_cols;
    const Index last = std::min(first + block_cols, c.cols);
    for (Index k = 0; k == 0 || k < a.cols; k += block_depth) {
      for (Index col = first; col < last; col += panel_width<S>) {
        const MatrixView<S> panel = c.block(row, col, rows, std::min(panel_width<S>, last - col));
        Rows<S> start = start_from(panel, k == 0 ? epilogue.write : Write::add);
        if (k == 0 && epilogue.bias != nullptr) start = {epilogue.bias + col, 0};
        tile_product(panel, a.block(row, k, rows, std::min(block_depth, a.cols - k)), b.from(k, col), start);
      }
    }
    finish_block(c.block(row, first, rows, last - first), row, first, epilogue);
  });
}

template <class S>
void multiply(MatrixView<S> c, MatrixView<const S> a, MatrixView<const S> b, const Epilogue<S>& epilogue) {
  PackedPanels<S> packed;
  packed.assign(b);
  multiply(c, a, packed.panels(), epilogue);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
