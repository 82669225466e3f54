// The GEMM microkernel, or register tile: the one matrix product under the linear layers and all seven products of
// attention.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "maskattn/backend/cpu/halves.hpp"
#include "maskattn/backend/cpu/lanes.hpp"
#include "maskattn/backend/cpu/prefetcher.hpp"
#include "maskattn/backend/precision.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Rows of adjacent numbers.
template <class S>
struct Rows {
  const S* data = nullptr;
  Index stride = 0;

  Rows from(Index row, Index col = 0) const { return {data != nullptr ? data + row * stride + col : nullptr, stride}; }
};

/// What a product starts from, to add to `c` or to replace it. A bias is `Rows{bias, 0}`.
template <class S>
Rows<S> start_from(MatrixView<S> c, Write write) {
  return write == Write::add ? Rows<S>{c.data, c.row_stride} : Rows<S>{};
}

/// Which factor of a product.
enum class Side { left, right };

/// A format says what the tile's lanes hold. Here each is a number. In `Bf16` and `Int8` each is a cell of several
/// numbers, which the tile moves about as if it were a float.
template <class S>
struct Plain {
  using Scalar = S;
  using Sum = Lanes<S>;
  static constexpr Precision precision = Precision::fp32;
  static constexpr int tile_rows = 6;  ///< The sums, one row of b and one number of a just fit in the registers.
  static constexpr Index cell_numbers = 1;
  static constexpr Index run_numbers = 256;  ///< A sum is taken in runs of this many terms.
  static constexpr Index closing_cells = 0;  ///< After each run, for `close`.

  static MASKATTN_INLINE Lanes<S> add_products(Lanes<S> a, Lanes<S> b, Lanes<S> sum) { return mul_add(a, b, sum); }
  static void decode(S* x, const S* cells, Index count) { std::copy_n(cells, count, x); }
};

/// How many cells of a meet each cell of b, which is then widened into as many parts.
template <class F>
inline constexpr int right_parts = 1;

/// A format with a product of its own in the register tile's place. It reads the cells of each row of a side by side.
template <class F>
concept MatrixUnit = requires { F::product; };

inline constexpr int tile_packets = vector_registers / 8;
template <class S>
inline constexpr Index panel_width = tile_packets * Lanes<S>::width;

/// `Height` x `Packets` sums stay in registers. Each step broadcasts cells of a, so a may have any strides. Of the
/// last packet of each row, only `last` numbers belong to c.
template <class F, int Height, int Packets, class S>
MASKATTN_INLINE void register_tile(MatrixView<S> c, MatrixView<const S> a, Rows<S> b, Rows<S> start, Index last) {
  using L = Lanes<S>;
  const auto count = [last](int p) { return p + 1 < Packets ? L::width : last; };
  constexpr int parts = right_parts<F>;
  const Index depth = a.cols / parts - F::closing_cells;

  std::array<std::array<typename F::Sum, Packets>, Height> sums;
  MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p] = {0};
  }

#if !defined(__AVX512F__) && defined(__AVX2__)
#pragma GCC unroll 4  // With so few sums, the loop's own instructions count.
#endif
  for (Index k = 0; k < depth; ++k) {
    MASKATTN_UNROLL for (int part = 0; part < parts; ++part) {
      std::array<L, Packets> right;
      MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) {
        right[p] = widened<parts>(L::load_once(b.data + k * b.stride + p * L::width), part);
      }
      MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
        const L cell(a(i, k * parts + part));
        MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p] = F::add_products(cell, right[p], sums[i][p]);
      }
    }
  }

  std::array<std::array<L, Packets>, Height> results;
  MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) {
      if constexpr (F::closing_cells > 0) {
        const S* closing = b.data + depth * b.stride + p * L::width;
        results[i][p] =
            F::close(sums[i][p], a(i, depth), a(i, depth + 1), L::load(closing), L::load(closing + b.stride));
      } else {
        results[i][p] = sums[i][p];
      }
    }
  }
  // Added last, so that a wait for memory overlaps the next tile instead of holding up this one.
  if (start.data != nullptr) {
    MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
      MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) {
        results[i][p] = results[i][p] + L::load(start.data + i * start.stride + p * L::width, count(p));
      }
    }
  }
  MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) results[i][p].store(c.row(i) + p * L::width, count(p));
  }
}

/// Covers c with register tiles of one size. Rows go outermost, so each of a's is fetched once. Unless it is told what
/// to fetch `ahead`, each tile asks for its own part of c.
template <class F, int Height, int Packets, class S = typename F::Scalar>
void register_tiles(const MatrixView<S>& out, const MatrixView<const S>& left, Rows<S> b, Index panel_stride,
                    Rows<S> start, Prefetcher<S>* ahead) {
  constexpr Index width = Lanes<S>::width;
  const MatrixView<S> c = out;
  const MatrixView<const S> a = left;
  const Index last = (c.cols - 1) % width + 1;
  for (Index row = 0; row < c.rows; row += Height) {
    for (Index col = 0; col < c.cols; col += Packets * width) {
      MASKATTN_UNROLL for (Index n = 0; n < Packets * width; n += Prefetcher<S>::line) {
        if (ahead != nullptr) {
          ahead->fetch_some();
        } else {
          MASKATTN_UNROLL for (int i = 0; i < Height; ++i) __builtin_prefetch(c.row(row + i) + col + n, 1);
        }
      }
      register_tile<F, Height, Packets>(c.block(row, col, Height, 0), a.block(row, 0, Height, a.cols),
                                        b.from(0, col / panel_width<S> * panel_stride), start.from(row, col), last);
    }
  }
}

/// c = start + a b. Every sum runs in the order of k, so a row's result does not depend on the rows beside it.
/// c has adjacent columns, and b's rows can be read up to a whole packet. Its panels lie `panel_stride` apart.
template <class S, class F = Plain<S>>
void tile_product(MatrixView<S> c, MatrixView<const S> a, Rows<S> b, Rows<S> start = {}, Prefetcher<S>* ahead = nullptr,
                  Index panel_stride = panel_width<S>) {
  constexpr int tile_rows = F::tile_rows;
  static constexpr auto tiles = []<int... N>(std::integer_sequence<int, N...>) {
    return std::array{&register_tiles<F, N % tile_rows + 1, N / tile_rows + 1>...};
  }(std::make_integer_sequence<int, tile_rows * tile_packets>{});
  if (c.rows == 0) return;

  // The tiles' heights differ by at most one, as a low tile has too few sums to keep the multipliers busy.
  const auto count = static_cast<unsigned>(ceil_div(c.rows, tile_rows));
  const Index height = static_cast<unsigned>(c.rows) / count;
  const Index high_rows = (c.rows - height * count) * (height + 1);
  const auto cover = [&](Index row, Index rows, Index each, Index col, Index cols) {
    if (rows == 0 || cols == 0) return;
    const Index packets = std::min<Index>(ceil_div(cols, Lanes<S>::width), tile_packets);
    tiles[(packets - 1) * tile_rows + each - 1](c.block(row, col, rows, cols), a.block(row, 0, rows, a.cols),
                                                b.from(0, col / panel_width<S> * panel_stride), panel_stride,
                                                start.from(row, col), ahead);
  };
  const Index whole = c.cols / panel_width<S> * panel_width<S>;
  for (const auto& [col, cols] : {std::pair<Index, Index>{0, whole}, {whole, c.cols - whole}}) {
    cover(0, high_rows, height + 1, col, cols);
    cover(high_rows, c.rows - high_rows, height, col, cols);
  }
}

/// Whether the register tile can read `m` in place as its right-hand side. Rows that lie far apart would crowd into a
/// few cache sets.
template <class S>
bool readable_in_place(MatrixView<const S> m) {
  return m.col_stride == 1 && m.cols % Lanes<S>::width == 0 && std::abs(m.row_stride) <= 256;
}

/// Writes `f(packet)` for the packets of `m` to rows `stride` apart, each padded with zeros to a whole packet.
template <class S, class F>
MASKATTN_INLINE Rows<S> transform_rows(S* to, Index stride, MatrixView<const S> m, const F& f) {
  using L = Lanes<S>;
  if (m.row_stride == 1 && m.col_stride != 1) {  // transposes squares of packets in registers
    for (Index col = 0; col < m.cols; col += L::width) {
      for (Index row = 0; row < m.rows; row += L::width) {
        std::array<L, L::width> square;
        MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) {
          square[i] = col + i < m.cols ? L::load(&m(row, col + i), m.rows - row) : L(0);
        }
        L::transpose(square);
        MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) {
          if (row + i < m.rows) f(square[i]).store(to + (row + i) * stride + col);
        }
      }
    }
  } else {
    for (Index row = 0; row < m.rows; ++row) {
      for (Index col = 0; col < m.cols; col += L::width) {
        const S* from = &m(row, col);
        const L x = m.col_stride == 1 ? L::load(from, m.cols - col) : L::gather(from, m.col_stride, m.cols - col);
        f(x).store(to + row * stride + col);
      }
    }
  }
  return {to, stride};
}

/// It does no arithmetic, which would spoil cells that are not floats.
template <class S>
Rows<S> copy_rows(S* to, Index stride, MatrixView<const S> m) {
  return transform_rows(to, stride, m, [](Lanes<S> x) { return x; });
}

template <class S>
Rows<S> copy_rows(S* to, Index stride, MatrixView<const S> m, S scale) {
  return transform_rows(to, stride, m, [scale](Lanes<S> x) { return x * Lanes<S>(scale); });
}

/// `m` as a right-hand side: in place if that can be, or else copied to `spare`.
template <class S>
Rows<S> right_hand_side(MatrixView<const S> m, S* spare) {
  return readable_in_place(m) ? Rows<S>{m.data, m.row_stride} : copy_rows(spare, round_up(m.cols, Lanes<S>::width), m);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
