// The bounds of a tensor's values over a box of its elements, by which data-dependent masks skip tiles.
#pragma once

#include <algorithm>
#include <array>

#include "maskattn/core/attributes.hpp"
#include "maskattn/core/view.hpp"
#include "maskattn/expr/interval.hpp"

namespace maskattn::detail {

/// A running minimum and maximum in `Width` independent lanes, which compilers vectorise.
template <class S, int Width>
struct Extremes {
  std::array<S, Width> low;
  std::array<S, Width> high;
  std::array<S, Width> nan_if_not_finite{};  ///< The sum of x * 0.

  MASKATTN_INLINE explicit Extremes(S first) {
    for (int i = 0; i < Width; ++i) low[i] = high[i] = first;
  }

  MASKATTN_INLINE void take(const S* __restrict x) {
    for (int i = 0; i < Width; ++i) {
      low[i] = x[i] < low[i] ? x[i] : low[i];
      high[i] = high[i] < x[i] ? x[i] : high[i];
      nan_if_not_finite[i] += x[i] * 0;
    }
  }

  MASKATTN_HOST_DEVICE Interval interval() const {
    Interval all{low[0], high[0]};
    for (int i = 0; i < Width; ++i) {
      if (nan_if_not_finite[i] != 0) return {};
      all = hull(all, {low[i], high[i]});
    }
    return all;
  }
};

/// The minimum and maximum over the box with corners a and b, which differ on the last two axes only. A box of more
/// than `most_read` elements is not read, and gives the unbounded interval.
template <class S>
MASKATTN_HOST_DEVICE Interval extremes(const View<const S>& values, FourAxes a, FourAxes b, Index most_read) {
  MASKATTN_UNROLL for (int axis = 2; axis < 4; ++axis) {
    if (last_four(values.strides())[axis] == 0) a[axis] = b[axis] = 0;
    if (a[axis] > b[axis]) std::swap(a[axis], b[axis]);
  }
  MatrixView<const S> box{&values[a], b[2] - a[2] + 1, b[3] - a[3] + 1, values.row_stride(), values.col_stride()};
  if (box.rows * box.cols > most_read) return {};
  if (box.row_stride == 1) box = box.transposed();

#ifndef __CUDA_ARCH__  // a GPU's thread has no vectors, and no registers to spare
  if (constexpr int width = 8; box.col_stride == 1 && box.cols >= width) {
    Extremes<S, width> all(*box.data);
    for (Index row = 0; row < box.rows; ++row) {
      for (Index col = 0; col < box.cols; col += width) {
        // The tile to the right is usually next, and its rows lie too far apart for the hardware to foresee them.
        if (box.rows > width) __builtin_prefetch(box.row(row) + col + box.cols, 0, 2);
        all.take(box.row(row) + std::min(col, box.cols - width));
      }
    }
    return all.interval();
  }
#endif
  Extremes<S, 1> all(*box.data);
  MASKATTN_ROLLED for (Index row = 0; row < box.rows; ++row) {
    MASKATTN_ROLLED for (Index col = 0; col < box.cols; ++col) all.take(&box(row, col));
  }
  return all.interval();
}

}  // namespace maskattn::detail
