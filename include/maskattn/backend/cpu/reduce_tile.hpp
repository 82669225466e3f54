// The sums or the extremes of a small matrix: along its rows, down its columns, or of all of it.
#pragma once

#include <algorithm>
#include <array>

#include "maskattn/backend/cpu/prefetcher.hpp"
#include "maskattn/backend/cpu/rows.hpp"

namespace maskattn::detail {

inline namespace MASKATTN_ISA {

template <Reduce R, class S>
class TileReduction {
 public:
  /// `to` has stride zero in each direction that is reduced. The columns of `from` are adjacent. With `Write::add`,
  /// what `to` holds is one more term.
  static void run(MatrixView<S> to, MatrixView<const S> from, Write write) {
    const Index cols = from.cols;
    if (to.col_stride != 0 && to.row_stride == 0 && cols < width && from.row_stride == cols && from.rows >= 4 * width) {
      down_thin_columns(to, from, write);
    } else if (to.col_stride != 0) {
      down_columns(to, from, write);
    } else if (to.row_stride == 0) {
      L total = fold_row(from.row(0), cols);
      for (Index row = 1; row < from.rows; ++row) total = combine(total, fold_row(from.row(row), cols));
      along_rows(to.block(0, 0, 1, 1), write, [&](Index /*row*/) { return total; });
    } else if (cols <= width) {
      along_rows(to, write, [&](Index row) { return first_of(from.row(row), cols); });
    } else {
      std::array<L, width> lines;
      for (Index row = 0; row < from.rows; row += width) {
        const Index count = std::min(width, from.rows - row);
        for (Index i = 0; i < count; ++i) lines[i] = fold_row(from.row(row + i), cols);
        along_rows(to.block(row, 0, count, 1), write, [&](Index i) { return lines[i]; });
      }
    }
  }

 private:
  using L = Lanes<S>;
  static constexpr Index width = L::width;
  static constexpr S identity = R == Reduce::sum ? 0 : identity_of<S>(R);

  /// An extreme keeps a NaN from either side.
  static MASKATTN_INLINE L combine(L a, L b) {
    if constexpr (R == Reduce::sum) return a + b;
    return select(b <= L(L::infinity), R == Reduce::max ? larger(a, b) : smaller(a, b), b);
  }

  /// Combines `term(0)` up to `term(count - 1)`, of which there is at least one, in four chains whose
  /// latencies overlap.
  template <class Term>
  static MASKATTN_INLINE L fold(Index count, const Term& term) {
    L total = term(0);
    Index i = 1;
    if (count >= 4) {
      std::array<L, 4> chains{total, term(1), term(2), term(3)};
      for (i = 4; i + 4 <= count; i += 4) {
        MASKATTN_UNROLL for (int j = 0; j < 4; ++j) chains[j] = combine(chains[j], term(i + j));
      }
      total = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
    }
    for (; i < count; ++i) total = combine(total, term(i));
    return total;
  }

  static MASKATTN_INLINE L first_of(const S* from, Index count) {
    return R == Reduce::sum ? L::load(from, count) : only_first(count, L::load(from, count), identity);
  }

  /// One packet, whose lanes combine to the row's result.
  static MASKATTN_INLINE L fold_row(const S* row, Index cols) {
    const Index whole = cols / width;
    if (whole == 0) return first_of(row, cols);
    const L packets = fold(whole, [=](Index i) { return load_ahead(row + i * width, width); });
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

  /// Combines the lanes of each row's packet. A packet of rows at a time shares the shuffles.
  template <class Row>
  MASKATTN_FLATTEN static void along_rows(MatrixView<S> to, Write write, const Row& packet_of) {
    for (Index row = 0; row < to.rows; row += width) {
      std::array<L, width> square;
      MASKATTN_UNROLL for (Index i = 0; i < width; ++i) square[i] = packet_of(std::min(row + i, to.rows - 1));
      deposit(to.row(row), to.rows == 1 ? 1 : to.row_stride, across_lanes(square), to.rows - row, write);
    }
  }

  /// Narrow rows are summed in registers. Wide ones go four at a time, as more streams would defeat the prefetcher.
  MASKATTN_FLATTEN static void down_columns(MatrixView<S> to, MatrixView<const S> from, Write write) {
    const bool narrow = from.cols <= 4 * width;
    const Index band = to.row_stride != 0 ? 1 : narrow ? from.rows : 4;
    const Index ahead = (narrow ? 16 : 4) * from.row_stride;
    for (Index row = 0; row < from.rows; row += band) {
      const Write how = row > 0 && to.row_stride == 0 ? Write::add : write;
      const auto pass = [&](auto terms) {
        for_each_packet<S>(from.cols, [&](Index c, Index n) {
          const L column = fold(terms, [&](Index i) { return load_ahead(from.row(row + i) + c, n, ahead); });
          deposit(&to(row, c), to.col_stride, column, n, how);
        });
      };
      if (const Index terms = std::min(band, from.rows - row); terms == 4) {
        pass(std::integral_constant<Index, 4>{});
      } else {
        pass(terms);
      }
    }
  }

  /// Rows without gaps, which each fill only a part of a packet. A packet of them is read as one long row.
  static void down_thin_columns(MatrixView<S> to, MatrixView<const S> from, Write write) {
    const Index groups = from.rows / width;
    const Index cols = from.cols;
    std::array<S, width * width> partial;
    down_columns({partial.data(), groups, width * cols, 0}, {from.data, groups, width * cols, width * cols},
                 Write::assign);
    down_columns(to, {partial.data(), width, cols, cols}, write);
    down_columns(to, from.block(groups * width, 0, from.rows % width, cols), Write::add);
  }

  static MASKATTN_INLINE void deposit(S* to, Index stride, L x, Index count, Write write) {
    if (stride == 1) {
      (write == Write::add ? combine(L::load(to, count), x) : x).store(to, count);
    } else {
      L::scatter(write == Write::add ? combine(L::gather(to, stride, count), x) : x, to, stride, count);
    }
  }
};

template <class S>
void reduce_tile(MatrixView<S> to, MatrixView<const S> from, Reduce reduce, Write write) {
  switch (reduce) {
    case Reduce::sum:
      return TileReduction<Reduce::sum, S>::run(to, from, write);
    case Reduce::max:
      return TileReduction<Reduce::max, S>::run(to, from, write);
    case Reduce::min:
      return TileReduction<Reduce::min, S>::run(to, from, write);
  }
}

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail
