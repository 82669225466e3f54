// The register tile: the one matrix product under the linear layers and all seven products of attention.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "maskattn/backend/cpu/lanes.hpp"
#include "maskattn/backend/cpu/lookahead.hpp"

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

// The sums, one row of b and one number of a just fit in the registers.
inline constexpr int tile_rows = 6;
inline constexpr int tile_packets = vector_registers / 8;
template <class S>
inline constexpr Index panel_width = tile_packets * Lanes<S>::width;

/// `Height` x `Packets` sums stay in registers. Each step broadcasts numbers of a, so a may have any strides. Of the
/// last packet of each row, only `last` numbers belong to c.
template <class S, int Height, int Packets>
MASKATTN_INLINE void register_tile(MatrixView<S> c, MatrixView<const S> a, Rows<S> b, Rows<S> start, Index last) {
  using L = Lanes<S>;
  const auto count = [last](int p) { return p + 1 < Packets ? L::width : last; };

  std::array<std::array<L, Packets>, Height> sums;
  MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p] = L(0);
  }

  for (Index k = 0; k < a.cols; ++k) {
    std::array<L, Packets> right;
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) right[p] = L::load_once(b.data + k * b.stride + p * L::width);
    MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
      const L number(a(i, k));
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
  MASKATTN_UNROLL for (int i = 0; i < Height; ++i) {
    MASKATTN_UNROLL for (int p = 0; p < Packets; ++p) sums[i][p].store(c.row(i) + p * L::width, count(p));
  }
}

/// Covers c with register tiles of one size. Rows go outermost, so each of a's is fetched once.
template <class S, int Height, int Packets>
void register_tiles(const MatrixView<S>& out, const MatrixView<const S>& left, Rows<S> b, Rows<S> start,
                    Lookahead<S>* ahead) {
  constexpr Index width = Lanes<S>::width;
  const MatrixView<S> c = out;
  const MatrixView<const S> a = left;
  const Index last = (c.cols - 1) % width + 1;
  for (Index row = 0; row < c.rows; row += Height) {
    for (Index col = 0; col < c.cols; col += Packets * width) {
      for (Index n = 0; ahead != nullptr && n < Packets * width; n += ahead->line) ahead->fetch_some();
      register_tile<S, Height, Packets>(c.block(row, col, Height, 0), a.block(row, 0, Height, a.cols), b.from(0, col),
                                        start.from(row, col), last);
    }
  }
}

/// c = start + a b. Every sum runs in the order of k, so a row's result does not depend on the rows beside it.
/// c has adjacent columns, and b's rows can be read up to a whole packet.
template <class S>
void tile_product(MatrixView<S> c, MatrixView<const S> a, Rows<S> b, Rows<S> start = {},
                  Lookahead<S>* ahead = nullptr) {
  static constexpr auto tiles = []<int... N>(std::integer_sequence<int, N...>) {
    return std::array{&register_tiles<S, N % tile_rows + 1, N / tile_rows + 1>...};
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
                                                b.from(0, col), start.from(row, col), ahead);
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
