// Products for which packing a factor would cost as much as multiplying it: GEMV, thin and small matrices. They run on
// one thread, read the large factor where it lies, and take no memory but the stack.
#pragma once

#include <algorithm>
#include <array>

#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Room for a copy that stays in the first-level cache.
template <class S>
struct alignas(64) StackBlock {
  static constexpr Index size = 4096;
  std::array<S, size> numbers;
};

/// A side of a matrix up to this length is thin.
inline constexpr Index thin_side = 16;

/// Calls `use(first, count, start)` for runs of a sum of `depth` terms. Each run after the first adds to c.
template <class S, class Use>
MASKATTN_INLINE void for_each_run(Index depth, Index run, const MatrixView<S>& c, Rows<S> start, const Use& use) {
  for (Index k = 0; k == 0 || k < depth; k += run) {
    use(k, std::min(run, depth - k), k == 0 ? start : start_from(c, Write::add));
  }
}

/// `sums[j]` = `row` times column j of b, lane by lane. It takes `Count` columns, and repeats b's last if it has fewer.
/// Even and odd packets add up apart, which hides the latency of the additions.
template <Index Count, class S>
MASKATTN_INLINE void lane_sums(Lanes<S>* sums, const S* row, MatrixView<const S> b) {
  using L = Lanes<S>;
  std::array<const S*, Count> columns;
  std::array<L, Count> even;
  std::array<L, Count> odd;
  MASKATTN_UNROLL for (Index j = 0; j < Count; ++j) {
    columns[j] = &b(0, std::min(j, b.cols - 1));
    even[j] = odd[j] = L(0);
  }
  Index k = 0;
  for (; k + 2 * L::width <= b.rows; k += 2 * L::width) {
    const L x = L::load(row + k);
    const L y = L::load(row + k + L::width);
    MASKATTN_UNROLL for (Index j = 0; j < Count; ++j) {
      even[j] = mul_add(x, L::load(columns[j] + k), even[j]);
      odd[j] = mul_add(y, L::load(columns[j] + k + L::width), odd[j]);
    }
  }
  for (; k < b.rows; k += L::width) {
    const L x = L::load(row + k, b.rows - k);
    MASKATTN_UNROLL for (Index j = 0; j < Count; ++j) even[j] =
        mul_add(x, L::load(columns[j] + k, b.rows - k), even[j]);
  }
  MASKATTN_UNROLL for (Index j = 0; j < Count; ++j) sums[j] = even[j] + odd[j];
}

/// `dot_products` of short columns, which go all at once to spare the loops' own cost.
template <class S>
MASKATTN_INLINE Lanes<S> short_dot_products(const S* row, MatrixView<const S> b, Index cols) {
  using L = Lanes<S>;
  std::array<L, L::width> sums;
  MASKATTN_UNROLL for (Index j = 0; j < L::width; ++j) sums[j] = L(0);
  for_each_packet<S>(b.rows, [&](Index k, Index count) {
    const L x = L::load(row + k, count);
    MASKATTN_UNROLL for (Index j = 0; j < L::width; ++j) {
      if (j < cols) sums[j] = mul_add(x, L::load(b.data + j * b.col_stride + k, count), sums[j]);
    }
  });
  return L::sums(sums);
}

/// Lane j is the dot product of `row` with column j of b, which has up to a packet's width of columns, each of adjacent
/// numbers. A lane's bits depend on nothing but its two vectors.
template <class S>
MASKATTN_INLINE Lanes<S> dot_products(const S* row, MatrixView<const S> b) {
  using L = Lanes<S>;
  constexpr Index group = std::min<Index>(L::width, 4);  // More streams at once would defeat the prefetcher.
  std::array<L, L::width> sums;
  if (b.rows <= 8 * L::width) {
    return b.cols == L::width ? short_dot_products(row, b, L::width) : short_dot_products(row, b, b.cols);
  }
  MASKATTN_UNROLL for (Index j = 0; j < L::width; ++j) sums[j] = L(0);
  for (Index j = 0; j < b.cols; j += group) lane_sums<group>(&sums[j], row, b.block(0, j, b.rows, b.cols - j));
  return L::sums(sums);
}

/// For a few rows times a column-major b: the sum runs along the lanes, so that b need not be transposed.
template <class S>
MASKATTN_FLATTEN void multiply_by_dots(const MatrixView<S>& c, const MatrixView<const S>& a,
                                       const MatrixView<const S>& b, Rows<S> start) {
  using L = Lanes<S>;
  StackBlock<S> spare;
  const Index run = spare.size / c.rows / L::width * L::width;
  for_each_run(a.cols, run, c, start, [&](Index k, Index depth, Rows<S> so_far) {
    const Rows<S> rows = a.col_stride == 1 ? Rows<S>{a.data + k, a.row_stride}
                                           : copy_rows(spare.numbers.data(), run, a.block(0, k, a.rows, depth));
    for (Index col = 0; col < c.cols; col += L::width) {
      const MatrixView<const S> columns = b.block(k, col, depth, std::min(L::width, c.cols - col));
      for (Index i = 0; i < c.rows; ++i) {
        L y = dot_products(rows.from(i).data, columns);
        if (so_far.data != nullptr) y = y + L::load(so_far.from(i, col).data, columns.cols);
        y.store(c.row(i) + col, columns.cols);
      }
    }
  });
}

/// The register tile for a c of at most one packet's width, from `row` on. It masks its loads of b, which therefore
/// needs no padding. Lower tiles take the rows that are left over.
template <int Height = 8, class S>
MASKATTN_INLINE void narrow_tiles(MatrixView<S> c, MatrixView<const S> a, Rows<S> b, Rows<S> start, Index row = 0) {
  using L = Lanes<S>;
  for (; row + Height <= c.rows; row += Height) {
    constexpr int chains = std::max(4 / Height, 1);  // A low tile deals its terms out, so that their latencies overlap.
    std::array<L, Height * chains> sums;
    MASKATTN_UNROLL for (int i = 0; i < Height * chains; ++i) sums[i] = L(0);
    for (Index first = 0; first < a.cols; first += chains) {
      MASKATTN_UNROLL for (int n = 0; n < chains; ++n) {
        const Index k = first + n;
        if (k >= a.cols) continue;
        const L right = L::load(b.data + k * b.stride, c.cols);
        MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
          sums[n * Height + i] = mul_add(L(a(row + i, k)), right, sums[n * Height + i]);
        }
      }
    }
    MASKATTN_UNROLL for (int i = Height; i < Height * chains; ++i) sums[i % Height] = sums[i % Height] + sums[i];
    if (start.data != nullptr) {
      MASKATTN_UNROLL for (int i = 0; i < Height; ++i) sums[i] = sums[i] + L::load(start.from(row + i).data, c.cols);
    }
    MASKATTN_UNROLL for (int i = 0; i < Height; ++i) sums[i].store(c.row(row + i), c.cols);
  }
  if constexpr (Height > 1) narrow_tiles<Height / 2>(c, a, b, start, row);
}

/// `tile_product` for a b whose rows end with its last column.
template <class S>
void ragged_product(const MatrixView<S>& c, const MatrixView<const S>& a, Rows<S> b, Rows<S> start) {
  const Index whole = c.cols <= Lanes<S>::width ? 0 : c.cols / Lanes<S>::width * Lanes<S>::width;
  if (whole > 0) tile_product(c.block(0, 0, c.rows, whole), a, b, start);
  if (whole < c.cols)
    narrow_tiles(c.block(0, whole, c.rows, c.cols - whole), a, b.from(0, whole), start.from(0, whole));
}

/// For one row times a wide b, which is read from end to end, two rows at a time.
template <class S>
MASKATTN_FLATTEN void multiply_in_order(const MatrixView<S>& c, const MatrixView<const S>& a,
                                        const MatrixView<const S>& b, Rows<S> start) {
  using L = Lanes<S>;
  for_each_run(a.cols, 2, c, start, [&, y = c.data, step = b.row_stride](Index k, Index depth, Rows<S> so_far) {
    if (depth < 2) return ragged_product(c, a.block(0, k, 1, depth), {b.row(k), step}, so_far);
    for_each_packet<S>(c.cols, [=, row = b.row(k), first = L(a(0, k)), second = L(a(0, k + 1))](Index col, Index n) {
      const L sum =
          mul_add(second, load_ahead(row + step + col, n, 2 * step), first * load_ahead(row + col, n, 2 * step));
      (so_far.data != nullptr ? sum + L::load(so_far.data + col, n) : sum).store(y + col, n);
    });
  });
}

/// Chooses the kernel by how b lies in memory.
template <class S>
void multiply_rows(const MatrixView<S>& c, const MatrixView<const S>& a, const MatrixView<const S>& b, Rows<S> start) {
  // Each further row pays for its own sums across lanes, where a transposed copy of b would serve them all.
  if (b.row_stride == 1 && c.rows <= 8 && a.cols > 1 && a.cols >= 16 * (c.rows - 1)) {
    return multiply_by_dots(c, a, b, start);
  }
  if (b.col_stride == 1 && c.rows == 1 && c.cols >= 512) return multiply_in_order(c, a, b, start);
  const bool few_rows = c.rows <= thin_side;
  if (b.col_stride == 1 && (few_rows || std::abs(b.row_stride) <= 256)) {
    // Few rows wait on memory. Short runs read a wide b as a few sequential streams, which the hardware prefetches.
    const Index streams = c.rows <= 2 ? 8 : 16;
    const Index run = few_rows && c.cols > 2 * panel_width<S> ? streams : Plain<S>::run_numbers;
    return for_each_run(a.cols, run, c, start, [&](Index k, Index depth, Rows<S> so_far) {
      ragged_product(c, a.block(0, k, a.rows, depth), {b.row(k), b.row_stride}, so_far);
    });
  }
  StackBlock<S> spare;
  for (Index col = 0; col < c.cols; col += panel_width<S>) {
    const MatrixView<S> part = c.block(0, col, c.rows, std::min(panel_width<S>, c.cols - col));
    constexpr Index run = StackBlock<S>::size / panel_width<S>;
    for_each_run(a.cols, run, part, start.from(0, col), [&](Index k, Index depth, Rows<S> so_far) {
      const Rows<S> panel = copy_rows(spare.numbers.data(), panel_width<S>, b.block(k, col, depth, part.cols));
      ragged_product(part, a.block(0, k, a.rows, depth), panel, so_far);
    });
  }
}

/// c' = b' a', for a c of few columns: its long side then fills the lanes.
template <class S>
void multiply_columns(const MatrixView<S>& c, const MatrixView<const S>& a, const MatrixView<const S>& b,
                      Rows<S> start) {
  if (c.cols == 1 && c.row_stride == 1 && (start.data == nullptr || start.stride == 1)) {
    return multiply_rows(c.transposed(), b.transposed(), a.transposed(), start);
  }
  StackBlock<S> spare;
  const Index height = spare.size / c.cols / panel_width<S> * panel_width<S>;
  for (Index row = 0; row < c.rows; row += height) {
    const MatrixView<S> t{spare.numbers.data(), c.cols, std::min(height, c.rows - row), height};
    for (Index j = 0; j < t.rows; ++j) {
      for (Index i = 0; i < t.cols; ++i) t(j, i) = start.data != nullptr ? *start.from(row + i, j).data : 0;
    }
    multiply_rows(t, b.transposed(), a.block(row, 0, t.cols, a.cols).transposed(), start_from(t, Write::add));
    for (Index j = 0; j < t.rows; ++j) {
      for (Index i = 0; i < t.cols; ++i) c(row + i, j) = t(j, i);
    }
  }
}

/// c = start + a b, for a c that is not empty. An axis of size one must have stride one.
template <class S>
void multiply_unpacked(const MatrixView<S>& c, const MatrixView<const S>& a, const MatrixView<const S>& b,
                       Rows<S> start) {
  const Index few_columns = a.row_stride == 1 ? thin_side : a.col_stride == 1 ? Lanes<S>::width / 4 : 0;
  // Transposing c has a price, which only a long sum earns back.
  const bool transposed = c.cols == 1 ? c.rows > 1 : c.cols <= few_columns && std::min(c.rows, a.cols) >= 64;
  if (transposed) {
    multiply_columns(c, a, b, start);
  } else {
    multiply_rows(c, a, b, start);
  }
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
