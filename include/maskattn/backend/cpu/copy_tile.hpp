// Copies a small matrix, or adds it to another, between any strides.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "maskattn/backend/cpu/rows.hpp"

namespace maskattn::detail {

inline namespace MASKATTN_ISA {

template <class S, int... I>
MASKATTN_INLINE Lanes<S> reversed(Lanes<S> x, std::integer_sequence<int, I...> /*lanes*/) {
  const auto numbers = std::bit_cast<typename Lanes<S>::Vector>(x);
  return std::bit_cast<Lanes<S>>(__builtin_shufflevector(numbers, numbers, (Lanes<S>::width - 1 - I)...));
}

template <Write W, class S>
class TileCopy {
 public:
  static void run(MatrixView<S> to, MatrixView<const S> from) {
    if (to.col_stride == -1) {
      to = backward(to);
      from = backward(from);
    } else if (to.col_stride != 1 && to.row_stride == 1) {
      to = to.transposed();
      from = from.transposed();
    }
    if (to.col_stride != 1) return one_by_one(to, from);
    if (from.col_stride == 1 && to.cols < width) {
      short_rows<width / 2>(to, from);
    } else if (from.col_stride == 1) {
      by_rows(to, from, [](const S* row, Index col, Index count) { return L::load(row + col, count); });
    } else if (from.col_stride == 0) {
      by_rows(to, from, [](const S* row, Index /*col*/, Index /*count*/) { return L(*row); });
    } else if (from.col_stride == -1) {
      reversing(to, from);
    } else if (from.row_stride == 1 && std::min(to.rows, to.cols) > width / 2) {
      by_squares(to, from);
    } else {
      one_by_one(to, from);
    }
  }

 private:
  using L = Lanes<S>;
  static constexpr Index width = L::width;

  template <class T>
  static MatrixView<T> backward(MatrixView<T> m) {
    return {&m(0, m.cols - 1), m.rows, m.cols, m.row_stride, -m.col_stride};
  }

  static MASKATTN_INLINE void put(S* to, L x, Index count) {
    (W == Write::add ? L::load(to, count) + x : x).store(to, count);
  }

  template <class Load>
  MASKATTN_FLATTEN static void by_rows(MatrixView<S> to, MatrixView<const S> from, Load load) {
    for (Index row = 0; row < to.rows; ++row) {
      for_each_packet<S>(to.cols, [&](Index c, Index n) { put(to.row(row) + c, load(from.row(row), c, n), n); });
    }
  }

  /// Two vectors of `Part` numbers, the second from `last` on, cover a row. They may overlap, and a statement may copy
  /// a tensor onto itself, so all is read before anything is written.
  template <Index Part>
  static MASKATTN_INLINE void short_row(S* to, const S* from, Index last) {
    const auto read = [](const S* place) {
      typename VectorOf<S, Part>::Type numbers;
      std::memcpy(&numbers, place, sizeof numbers);
      return numbers;
    };
    const auto head = W == Write::add ? read(to) + read(from) : read(from);
    const auto tail = W == Write::add ? read(to + last) + read(from + last) : read(from + last);
    std::memcpy(to, &head, sizeof head);
    if (last > 0) std::memcpy(to + last, &tail, sizeof tail);
  }

  /// A masked store of a whole packet would be slower, and would stall the load of the next row.
  template <Index Part>
  static void short_rows(MatrixView<S> to, MatrixView<const S> from) {
    if constexpr (Part > 1) {
      if (to.cols < Part) return short_rows<Part / 2>(to, from);
    }
    const Index last = to.cols - Part;
    Index row = 0;
    for (; last == 0 && row + 4 <= to.rows; row += 4) {
      MASKATTN_UNROLL for (Index i = 0; i < 4; ++i) short_row<Part>(to.row(row + i), from.row(row + i), 0);
    }
    for (; row < to.rows; ++row) short_row<Part>(to.row(row), from.row(row), last);
  }

  static void reversing(MatrixView<S> to, MatrixView<const S> from) {
    const Index whole = to.cols / width * width;
    by_rows(to.block(0, 0, to.rows, whole), from, [](const S* row, Index col, Index /*count*/) {
      return reversed(L::load(row - col - (width - 1)), std::make_integer_sequence<int, width>{});
    });
    const Index rest = to.cols - whole;
    if (rest > 0) one_by_one(to.block(0, whole, to.rows, rest), from.block(0, whole, to.rows, rest));
  }

  /// A blocked transpose, of one square of packets at a time in registers.
  static void by_squares(MatrixView<S> to, MatrixView<const S> from) {
    for (Index col = 0; col < to.cols; col += width) {
      for (Index row = 0; row < to.rows; row += width) {
        const MatrixView<S> rest = to.block(row, col, to.rows - row, to.cols - col);
        if (rest.rows >= width && rest.cols >= width) {
          transpose_square<true>(rest.data, to.row_stride, &from(row, col), from.col_stride, width, width);
        } else {
          transpose_square<false>(rest.data, to.row_stride, &from(row, col), from.col_stride, rest.rows, rest.cols);
        }
      }
    }
  }

  /// Inlined in the loop, each of its 32 addresses would become a variable on the stack.
  template <bool Whole>
  [[gnu::noinline]] static void transpose_square(S* to, Index to_stride, const S* from, Index from_stride, Index rows,
                                                 Index cols) {
    if constexpr (Whole) rows = cols = width;
    std::array<L, width> square;
    MASKATTN_UNROLL for (Index i = 0; i < width; ++i) square[i] = i < cols ? L::load(from + i * from_stride, rows) : 0;
    L::transpose(square);
    MASKATTN_UNROLL for (Index i = 0; i < width; ++i) {
      if (i < rows) put(to + i * to_stride, square[i], cols);
    }
  }

  static void one_by_one(MatrixView<S> to, MatrixView<const S> from) {
    if (to.cols < to.rows) {  // the longer loop goes inside
      to = to.transposed();
      from = from.transposed();
    }
    for (Index row = 0; row < to.rows; ++row) {
      for (Index col = 0; col < to.cols; ++col) {
        to(row, col) = W == Write::add ? to(row, col) + from(row, col) : from(row, col);
      }
    }
  }
};

/// No two elements of `to` share memory.
template <class S>
void copy_tile(MatrixView<S> to, MatrixView<const S> from, Write write) {
  if (write == Write::add) {
    TileCopy<Write::add, S>::run(to, from);
  } else {
    TileCopy<Write::assign, S>::run(to, from);
  }
}

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail
