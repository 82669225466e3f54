// The bounds of a tensor's values over a box of its elements, by which data-dependent masks skip tiles.
#pragma once

#include <algorithm>
#include <array>

#include "maskattn/core/attributes.hpp"
#include "maskattn/core/view.hpp"
#include "maskattn/expr/interval.hpp"

namespace maskattn::detail {

/// The least and the greatest of `Width` interleaved streams of numbers, which compilers turn into vector code.
template <class S, int Width>
struct Extremes {
  std::array<S, Width> low;
  std::array<S, Width> high;
  std::array<S, Width> poison{};  ///< NaN once any number was not finite.

  explicit Extremes(S first) {
    low.fill(first);
    high.fill(first);
  }

  MASKATTN_INLINE void take(const S* __restrict x) {
    for (int i = 0; i < Width; ++i) {
      low[i] = x[i] < low[i] ? x[i] : low[i];
      high[i] = high[i] < x[i] ? x[i] : high[i];
      poison[i] += x[i] * 0;
    }
  }

  Interval interval() const {
    const bool finite = std::ranges::all_of(poison, [](S x) { return x == 0; });
    return finite ? Interval{std::ranges::min(low), std::ranges::max(high)} : Interval{};
  }
};

/// Over the box with the corners a and b, which differ on the last two axes only. A large box is left unknown, as it
/// would be read again at every halving.
template <class S>
Interval extremes(const View<const S>& values, Axes a, Axes b) {
  constexpr Index most_read = 4096;
  constexpr int width = 8;
  for (const int axis : {2, 3}) {
    if (values.strides()[axis] == 0) a[axis] = b[axis] = 0;
    if (a[axis] > b[axis]) std::swap(a[axis], b[axis]);
  }
  MatrixView<const S> box{&values[a], b[2] - a[2] + 1, b[3] - a[3] + 1, values.strides()[2], values.strides()[3]};
  if (box.rows * box.cols > most_read) return {};
  if (box.row_stride == 1) box = box.transposed();

  if (box.col_stride == 1 && box.cols >= width) {
    Extremes<S, width> all(*box.data);
    for (Index row = 0; row < box.rows; ++row) {
      for (Index col = 0; col < box.cols; col += width) all.take(box.row(row) + std::min(col, box.cols - width));
    }
    return all.interval();
  }
  Extremes<S, 1> all(*box.data);
  for (Index row = 0; row < box.rows; ++row) {
    for (Index col = 0; col < box.cols; ++col) all.take(&box(row, col));
  }
  return all.interval();
}

}  // namespace maskattn::detail
