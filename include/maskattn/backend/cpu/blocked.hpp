// GEMM of any size: cache blocks around the microkernel, with the work that follows a linear layer fused in.
#pragma once

#include <algorithm>
#include <tuple>
#include <utility>

#include "maskattn/backend/cpu/dropout.hpp"
#include "maskattn/backend/cpu/packed.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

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

/// What the sums start from: the bias, c itself, or nothing.
template <class S>
Rows<S> start_from(MatrixView<S> c, const Epilogue<S>& epilogue) {
  return epilogue.bias != nullptr ? Rows<S>{epilogue.bias, 0} : start_from(c, epilogue.write);
}

/// A run of this many columns of b stays in the second-level cache while a block's tiles pass over it.
inline constexpr Index block_cols = 128;

/// c = start + (block i of a) b, for the columns of b from `first` on.
template <class F, class S>
void multiply_block(MatrixView<S> c, const Blocks<F>& a, Index i, const Panels<S>& b, Index first, Rows<S> start) {
  constexpr Index run = cells_for<F>(F::run_numbers);
  const MatrixView<const S> cells = a[i];
  // With one tile's rows, b is read only once, and best in the order in which it lies in memory.
  const Index width = c.rows <= F::tile_rows ? panel_width<S> : block_cols;
  for (Index col = 0; col < c.cols; col += width) {
    const MatrixView<S> part = c.block(0, col, c.rows, std::min(width, c.cols - col));
    for (Index k = 0; k == 0 || k < cells.cols; k += run) {
      const MatrixView<const S> left = cells.block(0, k, c.rows, std::min(run, cells.cols - k));
      const Rows<S> so_far = k == 0 ? start.from(0, col) : start_from(part, Write::add);
      if constexpr (MatrixUnit<F>) {
        F::product(part, left, b[first + col].from(k), so_far, b.stride());
      } else if constexpr (std::same_as<F, Widening>) {
        widening_product(part, left, b[first + col].from(k / 2), so_far, b.stride());
      } else {
        tile_product<S, F>(part, left, b[first + col].from(k), so_far, nullptr, b.stride());
      }
    }
  }
}

/// What one column of a block costs. Few rows wait on memory.
template <class F>
Index column_cost(const Blocks<F>& a) {
  return std::max<Index>(a.rows(0), 16) * std::max(a[0].cols, element_cost);
}

template <class F, class S>
void multiply(MatrixView<S> c, const Blocks<F>& a, const Panels<S>& b, const Epilogue<S>& epilogue) {
  const Index across = ceil_div(c.cols, block_cols);
  parallel_for(a.count() * across, std::clamp(c.cols, Lanes<S>::width, block_cols) * column_cost(a), [&](Index task) {
    const Index i = task / across;
    const Index col = task % across * block_cols;
    const MatrixView<S> block = c.block(a.first_row(i), col, a.rows(i), std::min(block_cols, c.cols - col));
    multiply_block(block, a, i, b, col, start_from(c, epilogue).from(a.first_row(i), col));
    finish_block(block, a.first_row(i), col, epilogue);
  });
}

/// Packs b in passing. A long sum is taken in slabs, whose copies stay in the cache.
template <class F, class S>
void multiply_in_slabs(MatrixView<S> c, MatrixView<const S> a, MatrixView<const S> b, const Epilogue<S>& epilogue) {
  constexpr Index slab = 2 * F::run_numbers;
  Panels<S> panels;
  for (Index k = 0; k == 0 || k < a.cols; k += slab) {
    const Index depth = std::min(slab, a.cols - k);
    Epilogue<S> part = k + depth == a.cols ? epilogue : Epilogue<S>{epilogue.write, epilogue.bias};
    if (k > 0) std::tie(part.write, part.bias) = std::pair(Write::add, nullptr);
    panels.template assign<F>(b.block(k, 0, depth, b.cols));
    multiply(c, Blocks<F>(a.block(0, k, a.rows, depth)), panels, part);
  }
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
