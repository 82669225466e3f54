// The argument of a batched matrix product: any batch axes, reduced to runs of evenly spaced matrices.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "maskattn/backend/arguments.hpp"

namespace maskattn::detail {

/// Matrices of one shape that lie `step` elements apart. A step of zero repeats the first.
template <class T>
struct MatrixRun {
  MatrixView<T> first{};
  Index step = 0;

  constexpr MatrixView<T> operator[](Index i) const {
    return {first.data + i * step, first.rows, first.cols, first.row_stride, first.col_stride};
  }
};

/// c = a b, or c += a b, over the last two axes. It merges what axes it can, so that there are few and long runs.
template <class S>
class BatchedProduct {
 public:
  struct Run {
    MatrixRun<S> c;
    MatrixRun<const S> a;
    MatrixRun<const S> b;
  };

  /// c is contiguous and not empty. a and b have any strides, and their batch axes broadcast to those of c.
  BatchedProduct(const Output<S>& c, const View<const S>& a, const View<const S>& b)
      : first_{{last_two(c.view)}, {last_two(a)}, {last_two(b)}}, write_(c.write) {
    const bool column = first_.c.first.cols == 1;
    if (column) {  // Its transpose is the same memory, and rows are what merges.
      first_ = {{first_.c.first.transposed()}, {first_.b.first.transposed()}, {first_.a.first.transposed()}};
    }
    for (int slot = row_slot - 1; slot >= 0; --slot) {
      Axis axis{c.view.shape().padded()[slot], c.view.strides()[slot], a.strides()[slot], b.strides()[slot]};
      if (column) std::swap(axis.a, axis.b);
      if (axis.size > 1) add(axis);
    }
    std::swap(axes_[0], *std::ranges::max_element(axes_, {}, &Axis::size));
  }

  Write write() const { return write_; }
  Index runs() const { return axes_[1].size * axes_[2].size * axes_[3].size; }
  Index run_length() const { return axes_[0].size; }

  Run run(Index i) const {
    Run found{{first_.c.first, axes_[0].c}, {first_.a.first, axes_[0].a}, {first_.b.first, axes_[0].b}};
    for (int n = 1; i > 0; i /= axes_[n++].size) {
      const Index at = i % axes_[n].size;
      found.c.first.data += at * axes_[n].c;
      found.a.first.data += at * axes_[n].a;
      found.b.first.data += at * axes_[n].b;
    }
    return found;
  }

 private:
  /// A batch axis, with its stride in each operand.
  struct Axis {
    Index size = 1;
    Index c = 0;
    Index a = 0;
    Index b = 0;
  };

  template <class T>
  static MatrixView<T> last_two(const View<T>& x) {
    const Index rows = x.shape().padded()[row_slot];
    const Index cols = x.shape().cols();
    return {x.data(), rows, cols, rows > 1 ? x.row_stride() : 1, cols > 1 ? x.col_stride() : 1};
  }

  /// The next axis outward. Matrices that share their right factor become the rows of one, if they are evenly spaced.
  void add(const Axis& axis) {
    MatrixView<S>& c = first_.c.first;
    MatrixView<const S>& a = first_.a.first;
    if (count_ == 0 && axis.b == 0 && (a.rows == 1 || axis.a == a.rows * a.row_stride)) {
      if (a.rows == 1) a.row_stride = axis.a;
      c.row_stride = c.cols;
      c.rows = a.rows *= axis.size;
      return;
    }
    Axis& inner = axes_[std::max(count_ - 1, 0)];
    if (count_ > 0 && axis.a == inner.size * inner.a && axis.b == inner.size * inner.b) {
      inner.size *= axis.size;
    } else {
      axes_[count_++] = axis;
    }
  }

  Run first_;
  Write write_;
  std::array<Axis, row_slot> axes_{};  ///< The first is the axis along a run.
  int count_ = 0;
};

}  // namespace maskattn::detail
