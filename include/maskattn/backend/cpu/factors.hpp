// GEMM packing: copies the two operands of a product into the layout and number format that the microkernel reads.
#pragma once

#include <algorithm>

#include "maskattn/backend/cpu/parallel.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// How many cells (32-bit lanes in bf16 and int8) the first `depth` numbers of the inner dimension take.
template <class F>
constexpr Index cells_for(Index depth) {
  return ceil_div(depth, F::cell_numbers) + ceil_div(depth, F::run_numbers) * F::closing_cells;
}

/// A row stride of an odd number of cache lines, which avoids cache-set conflicts when a column is read.
template <class S>
constexpr Index padded_stride(Index cols) {
  return (ceil_div(cols, Prefetcher<S>::line) | 1) * Prefetcher<S>::line;
}

/// Packs each row of `m`, along the inner dimension, into rows that are `stride` apart.
template <class F, class S>
void encode_rows(S* to, Index stride, MatrixView<const S> m, Side side) {
  constexpr Index band = 16;
  const Index spread = padded_stride<S>(m.cols);
  const Scratch<S> adjacent = m.col_stride == 1 ? Scratch<S>() : Scratch<S>(band * spread);
  for (Index row = 0; row < m.rows; ++row) {
    if (m.col_stride != 1 && row % band == 0) {
      copy_rows(adjacent.get(), spread, m.block(row, 0, std::min(band, m.rows - row), m.cols));
    }
    const S* numbers = m.col_stride == 1 ? m.row(row) : adjacent.get() + row % band * spread;
    for (Index k = 0; k < m.cols; k += F::run_numbers) {
      F::encode(to + row * stride + cells_for<F>(k), numbers + k, std::min(F::run_numbers, m.cols - k), side);
    }
  }
}

/// Packs each column of `m`. The output's rows are padded to a whole SIMD packet.
template <class F, class S>
void encode_columns(S* to, Index stride, MatrixView<const S> m, Side side) {
  if constexpr (F::cell_numbers == 1) {
    copy_rows(to, stride, m);
  } else {
    if constexpr (requires { F::encode_across; }) {
      for (Index k = 0; m.col_stride == 1 && k < m.rows; k += 2) {
        F::encode_across(to + k / 2 * stride, m.row(k), k + 1 < m.rows ? m.row(k + 1) : nullptr, m.cols);
      }
      if (m.col_stride == 1) return;
    }
    const Index cells = cells_for<F>(m.rows);
    const Scratch<S> rows(m.cols * padded_stride<S>(cells));
    encode_rows<F>(rows.get(), padded_stride<S>(cells), m.transposed(), side);
    copy_rows<S>(to, stride, {rows.get(), cells, m.cols, 1, padded_stride<S>(cells)});
  }
}

/// Packs `m` as consecutive panels of `width` columns, reading it in memory order.
template <class F, class S>
void encode_groups(S* to, Index stride, Index width, MatrixView<const S> m, Side side) {
  const Index band = m.col_stride != 1 ? std::max<Index>(m.rows, 1) : F::closing_cells > 0 ? F::run_numbers : 8;
  const Index groups = ceil_div(m.cols, width);
  parallel_for(ceil_div(m.rows, band) * groups, band * stride * element_cost, [&](Index task) {
    const Index row = task / groups * band;
    const Index col = task % groups * width;
    const Index cols = std::min(width, m.cols - col);
    for (Index later = row + 2 * band; later < std::min(row + 3 * band, m.rows); ++later) {
      for (Index n = 0; n < cols; n += Prefetcher<S>::line) __builtin_prefetch(&m(later, col + n), 0, 2);
    }
    encode_columns<F>(to + (task % groups * cells_for<F>(m.rows) + cells_for<F>(row)) * stride, stride,
                      m.block(row, col, std::min(band, m.rows - row), cols), side);
  });
}

/// Like `encode_rows`, for a column-major `m`. It packs pairs to bf16 first, so the transpose moves half as many lanes.
template <class F, class S>
void encode_and_transpose(S* to, Index stride, MatrixView<const S> m) {
  constexpr Index band = Lanes<S>::width * F::cell_numbers;
  const Index spread = padded_stride<S>(m.rows);
  const Scratch<S> columns(Lanes<S>::width * spread);
  for (Index k = 0; k < m.cols; k += band) {
    const MatrixView<const S> part = m.block(0, k, m.rows, std::min(band, m.cols - k));
    for (Index later = k + band; later < std::min(k + 2 * band, m.cols); ++later) {
      for (Index n = 0; n < m.rows; n += Prefetcher<S>::line) __builtin_prefetch(&m(n, later), 0, 2);
    }
    encode_columns<F>(columns.get(), spread, part.transposed(), Side::left);
    copy_rows<S>(to + cells_for<F>(k), stride, {columns.get(), m.rows, cells_for<F>(part.cols), 1, spread});
  }
}

/// Splits the left operand into blocks of nearly equal height: a multiple of the microkernel's, except on AMX.
constexpr Index block_height(Index rows) { return rows == 0 ? 1 : round_up(ceil_div(rows, ceil_div(rows, 144)), 12); }

/// The left operand as blocks of rows, each of which stays in the L2 cache while a task works on it.
template <class F, class S = typename F::Scalar>
class Blocks {
 public:
  /// `a` must outlive its use.
  explicit Blocks(MatrixView<const S> a)
      : rows_(a.rows), height_(block_height(a.rows)), first_(a), block_stride_(height_ * a.row_stride) {
    const bool by_columns = a.col_stride != 1 && a.row_stride == 1;
    const bool transposed = by_columns && !MatrixUnit<F>;  // Whether the packed copy is column-major too.
    const bool cache_conflicts = transposed && a.col_stride % 256 == 0 && a.rows > F::tile_rows && !Pool::reserved();
    if (F::cell_numbers == 1 && !cache_conflicts) return;

    const Index cells = cells_for<F>(a.cols);
    const Index stride = padded_stride<S>(transposed ? height_ : cells);
    block_stride_ = stride * (transposed ? cells : height_);
    storage_ = Scratch<S>(count() * block_stride_);
    first_ = {storage_.get(), height_, cells, transposed ? 1 : stride, transposed ? stride : 1};
    if (transposed) {
      encode_groups<F>(storage_.get(), stride, height_, a.transposed(), Side::left);
    } else if constexpr (F::cell_numbers > 1) {
      parallel_for(count(), height_ * a.cols * element_cost, [&](Index i) {
        S* to = storage_.get() + i * block_stride_;
        const MatrixView<const S> block = a.block(first_row(i), 0, rows(i), a.cols);
        if constexpr (MatrixUnit<F>) {
          if (by_columns) return encode_and_transpose<F>(to, stride, block);
        }
        encode_rows<F>(to, stride, block, Side::left);
      });
    }
  }

  Index count() const { return ceil_div(rows_, height_); }
  Index first_row(Index i) const { return i * height_; }
  Index rows(Index i) const { return std::min(height_, rows_ - first_row(i)); }

  /// The cells of block i.
  MatrixView<const S> operator[](Index i) const {
    return {first_.data + i * block_stride_, rows(i), first_.cols, first_.row_stride, first_.col_stride};
  }

 private:
  Index rows_;
  Index height_;
  MatrixView<const S> first_;
  Index block_stride_;
  Scratch<S> storage_;
};

/// The right operand as panels of `panel_width` columns: read in place if that is as fast, or else packed so that each
/// panel is contiguous.
template <class S>
class Panels {
 public:
  /// b must outlive its use. An earlier copy's memory is reused.
  template <class F>
  void assign(MatrixView<const S> b) {
    if (F::cell_numbers == 1 && readable_in_place(b)) {
      first_ = {b.data, b.row_stride};
      panel_stride_ = panel_width<S>;
      return;
    }
    reserve<F>(b.rows, b.cols);
    encode_groups<F>(memory_, first_.stride, panel_width<S>, b, Side::right);
  }

  /// How many numbers the packed panels of a matrix take.
  template <class F>
  static Index size(Index rows, Index cols) {
    return ceil_div(cols, panel_width<S>) * cells_for<F>(rows) * row_stride(cols);
  }

  /// For `write`: lays the panels out in the caller's memory.
  template <class F>
  void place(S* memory, Index rows, Index cols) {
    memory_ = memory;
    first_ = {memory, row_stride(cols)};
    panel_stride_ = cells_for<F>(rows) * first_.stride;
  }

  /// The same in memory of their own.
  template <class F>
  void reserve(Index rows, Index cols) {
    if (size<F>(rows, cols) > capacity_ || storage_.get() == nullptr) {
      storage_ = Scratch<S>(size<F>(rows, cols));
      capacity_ = size<F>(rows, cols);
    }
    place<F>(storage_.get(), rows, cols);
  }

  /// Packs the block whose corner is at (row, col): the start of a run, and of a panel.
  template <class F>
  void write(Index row, Index col, MatrixView<const S> block) {
    for (Index j = 0; j < block.cols; j += panel_width<S>) {
      S* to = memory_ + (col + j) / panel_width<S> * panel_stride_ + cells_for<F>(row) * first_.stride;
      encode_columns<F>(to, first_.stride, block.block(0, j, block.rows, std::min(panel_width<S>, block.cols - j)),
                        Side::right);
    }
  }

  Index stride() const { return panel_stride_; }

  /// The panel that begins with column `col`.
  Rows<S> operator[](Index col) const { return first_.from(0, col / panel_width<S> * panel_stride_); }

 private:
  static Index row_stride(Index cols) { return round_up(std::min(cols, panel_width<S>), Lanes<S>::width); }

  S* memory_ = nullptr;
  Rows<S> first_;
  Index panel_stride_ = 0;
  Scratch<S> storage_;
  Index capacity_ = 0;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
