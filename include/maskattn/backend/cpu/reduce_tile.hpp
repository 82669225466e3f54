// The sums or the maxima of a small matrix: along its rows, down its columns, or of all of it.
#pragma once

#include <algorithm>
#include <array>

#include "maskattn/backend/cpu/rows.hpp"

namespace maskattn::detail {

inline namespace MASKATTN_ISA {

template <Reduce R, class S>
class TileReduction {
 public:
  /// `to` has stride zero in each direction that is reduced. The columns of `from` are adjacent. With `Write::add`,
  /// what `to` holds is one more term.
  static void run(MatrixView<S> to, MatrixView<const S> from, Write write) {
    if (to.col_stride == 0 && from.cols <= width) {
      along_rows(to, from, write, [&](Index row) { return first_of(from.row(row), from.cols); });
    } else if (to.col_stride == 0) {
      along_rows(to, from, write, [&](Index row) { return fold_row(from.row(row), from.cols); });
    } else {
      const Index terms = to.row_stride == 0 ? from.rows : 1;
      for (Index row = 0; row < from.rows; row += terms) {
        for_each_packet<S>(from.cols, [&](Index c, Index n) {
          const L column = fold(terms, [&](Index i) { return L::load(from.row(row + i) + c, n); });
          deposit(&to(row, c), to.col_stride, column, n, write);
        });
      }
    }
  }

 private:
  using L = Lanes<S>;
  static constexpr Index width = L::width;
  static constexpr S identity = R == Reduce::sum ? 0 : -L::infinity;

  /// A maximum keeps a NaN from either side.
  static MASKATTN_INLINE L combine(L a, L b) {
    return R == Reduce::sum ? a + b : select(b == b, select(a < b, b, a), b);  // NOLINT(misc-redundant-expression)
  }

  /// Combines `term(0)` up to `term(count - 1)`, in four chains whose latencies overlap.
  template <class Term>
  static MASKATTN_INLINE L fold(Index count, const Term& term) {
    std::array<L, 4> chains{identity, identity, identity, identity};
    Index i = 0;
    for (; i + 4 <= count; i += 4) {
      MASKATTN_UNROLL for (int j = 0; j < 4; ++j) chains[j] = combine(chains[j], term(i + j));
    }
    for (; i < count; ++i) chains[0] = combine(chains[0], term(i));
    return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  }

  static MASKATTN_INLINE L first_of(const S* from, Index count) {
    return R == Reduce::sum ? L::load(from, count) : only_first(count, L::load(from, count), identity);
  }

  /// One packet, whose lanes combine to the row's result.
  static MASKATTN_INLINE L fold_row(const S* row, Index cols) {
    const Index whole = cols / width;
    const L packets = fold(whole, [=](Index i) { return L::load(row + i * width); });
    return cols % width == 0 ? packets : combine(packets, first_of(row + whole * width, cols % width));
  }

  /// Lane i combines the lanes of `square[i]`.
  static MASKATTN_INLINE L across_lanes(std::array<L, width>& square) {
    if constexpr (R == Reduce::sum) {
      return L::sums(square);
    } else {
      L::transpose(square);
      MASKATTN_UNROLL for (Index half = width / 2; half > 0; half /= 2) {
        MASKATTN_UNROLL for (Index i = 0; i < half; ++i) square[i] = combine(square[i], square[i + half]);
      }
      return square[0];
    }
  }

  /// A packet of rows at a time, so that short rows share the shuffles.
  template <class Row>
  static void along_rows(MatrixView<S> to, MatrixView<const S> from, Write write, const Row& packet_of) {
    const Index results = to.row_stride == 0 ? 1 : from.rows;
    std::array<L, width> square;
    for (Index row = 0; row < results; row += width) {
      const Index count = std::min(width, results - row);
      if (count < width) square.fill(identity);
      for (Index i = 0; i < count; ++i) square[i] = packet_of(row + i);
      for (Index later = results; later < from.rows; ++later) square[0] = combine(square[0], packet_of(later));
      std::array<L, width> registers = square;
      deposit(to.row(row), results == 1 ? 1 : to.row_stride, across_lanes(registers), count, write);
    }
  }

  static MASKATTN_INLINE void deposit(S* to, Index stride, L x, Index count, Write write) {
    if (stride == 1) {
      (write == Write::add ? combine(L::load(to, count), x) : x).store(to, count);
    } else {
      L::scatter(write == Write::add ? combine(L::gather(to, stride, count), x) : x, to, stride, count);
    }
  }
};

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail
