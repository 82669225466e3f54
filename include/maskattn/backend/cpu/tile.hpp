// The register tile: the one matrix product under the linear layers and all seven products of attention.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "maskattn/backend/cpu/lanes.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Rows of adjacent numbers.
template <class S>
struct Rows {
  const S* data = nullptr;
  Index stride = 0;

  Rows from(Index row) const { return {data + row * stride, stride}; }
};

/// What a product starts from, to add to `c` or to replace it. A bias is `Rows{bias, 0}`.
template <class S>
Rows<S> start_from(MatrixView<S> c, Write write) {
  return write == Write::add ? Rows<S>{c.data, c.row_stride} : Rows<S>{};
}

// The sums, one row of b and one number of a just fit in the registers.
inline constexpr int tile_rows = 6;
inline constexpr int tile_packets = vector_registers / 8;
template <class S>
inline constexpr Index panel_width = tile_packets * Lanes<S>::width;

/// `Height` x `Packets` sums stay in registers. Each step broadcasts numbers of a, so a may have any strides.
template <class S, int Height, int Packets>
void register_tile(const MatrixView<S>& c, const MatrixView<const S>& a, Rows<S> b, Rows<S> start) {
  using L = Lanes<S>;
  const Index last = c.cols - (Packets - 1) * L::width;
  const auto count = [last](int p) { return p + 1 < Packets ? L::width : last; };

  std::array<std::array<L, Packets>, Height> sums;
  MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p] = L(0);
  }

  const MatrixView<const S> left = a;
  for (Index k = 0; k < left.cols; ++k) {
    std::array<L, Packets> right;
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) right[p] = L::load(b.data + k * b.stride + p * L::width);
    MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
      const L number(left(i, k));
      MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p] = mul_add(number, right[p], sums[i][p]);
    }
  }

  // Added last, so that a wait for memory overlaps the next tile instead of holding up this one.
  if (start.data != nullptr) {
    MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
      MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) {
        sums[i][p] = sums[i][p] + L::load(start.data + i * start.stride + p * L::width, count(p));
      }
    }
  }
  const MatrixView<S> out = c;
  MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p].store(out.row(i) + p * L::width, count(p));
  }
}

/// c = start + a b. Every sum runs in the order of k, so a row's result does not depend on the rows beside it.
/// c has adjacent columns, and b's rows can be read up to a whole packet.
template <class S>
void tile_product(MatrixView<S> c, MatrixView<const S> a, Rows<S> b, Rows<S> start = {}) {
  static constexpr auto tiles = []<int... N>(std::integer_sequence<int, N...>) {
    return std::array{&register_tile<S, N % tile_rows + 1, N / tile_rows + 1>...};
  }(std::make_integer_sequence<int, tile_rows * tile_packets>{});

  for (Index col = 0; col < c.cols; col += panel_width<S>) {
    const Index cols = std::min(panel_width<S>, c.cols - col);
    const Index family = (ceil_div(cols, Lanes<S>::width) - 1) * tile_rows;
    for (Index row = 0; row < c.rows; row += tile_rows) {
      const Index rows = std::min<Index>(tile_rows, c.rows - row);
      const Rows<S> from{start.data ? start.data + row * start.stride + col : nullptr, start.stride};
      tiles[family + rows - 1](c.block(row, col, rows, cols), a.block(row, 0, rows, a.cols), {b.data + col, b.stride},
                               from);
    }
  }
}

/// Whether the register tile can read `m` in place as its right-hand side. Rows that lie far apart would crowd into a
/// few cache sets.
template <class S>
bool readable_in_place(MatrixView<const S> m) {
  return m.col_stride == 1 && m.cols % Lanes<S>::width == 0 && std::abs(m.row_stride) <= 256;
}

/// Copies `scale * m` to rows `stride` apart, each padded with zeros to a whole packet.
template <class S>
Rows<S> copy_rows(S* to, Index stride, MatrixView<const S> m, S scale = 1) {
  using L = Lanes<S>;
  if (m.row_stride == 1 && m.col_stride != 1) {  // a transpose: turn squares of packets in the registers
    for (Index col = 0; col < m.cols; col += L::width) {
      for (Index row = 0; row < m.rows; row += L::width) {
        std::array<L, L::width> square;
        MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) {
          square[i] = col + i < m.cols ? L::load(&m(row, col + i), m.rows - row) : L(0);
        }
        L::transpose(square);
        MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) {
          if (row + i < m.rows) (square[i] * L(scale)).store(to + (row + i) * stride + col);
        }
      }
    }
  } else {
    for (Index row = 0; row < m.rows; ++row) {
      for (Index col = 0; col < m.cols; col += L::width) {
        const S* from = &m(row, col);
        const L x = m.col_stride == 1 ? L::load(from, m.cols - col) : L::gather(from, m.col_stride, m.cols - col);
        (x * L(scale)).store(to + row * stride + col);
      }
    }
  }
  return {to, stride};
}

/// `m` as a right-hand side: in place if that can be, or else copied to `spare`.
template <class S>
Rows<S> right_hand_side(MatrixView<const S> m, S* spare) {
  return readable_in_place(m) ? Rows<S>{m.data, m.row_stride} : copy_rows(spare, round_up(m.cols, Lanes<S>::width), m);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
