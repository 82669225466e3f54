// The sizes of a tensor, and NumPy's rule for broadcasting two of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <limits>
#include <ostream>
#include <span>
#include <utility>

#include "maskattn/core/error.hpp"

namespace maskattn {

using Index = std::ptrdiff_t;

inline constexpr int max_rank = 6;

/// One number per axis, aligned to the right: the last entry always belongs to the last axis.
using Axes = std::array<Index, max_rank>;

namespace detail {

/// `==` would call memcmp, which shows in the time of a small operation.
constexpr bool same(const Axes& a, const Axes& b) {
  return ((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) | (a[4] ^ b[4]) | (a[5] ^ b[5])) == 0;
}

inline std::ostream& print_list(std::ostream& out, std::span<const Index> numbers) {
  const char* separator = "";
  out << '[';
  for (const Index number : numbers) out << std::exchange(separator, ", ") << number;
  return out << ']';
}

/// Where the rows and the columns of a matrix sit in `Axes`.
inline constexpr int row_slot = max_rank - 2;
inline constexpr int col_slot = max_rank - 1;

/// The axes that attention and its masks use, as in [sequence, head, query, key].
using FourAxes = std::array<Index, 4>;

constexpr FourAxes last_four(const Axes& all) { return {all[2], all[3], all[4], all[5]}; }

}  // namespace detail

/// Up to six sizes. `Shape{}` is a single number.
class Shape {
 public:
  constexpr Shape() = default;
  Shape(std::initializer_list<Index> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const Index> sizes) : rank_(static_cast<int>(sizes.size())) {
    detail::require(rank_ <= max_rank, "Shape: ", rank_, " axes, but a tensor has at most ", max_rank);
    std::ranges::copy(sizes, sizes_.end() - rank_);
    double elements = 1;
    for (const Index size : sizes) {
      detail::require(size >= 0, "Shape: ", *this, " has a negative size");
      elements *= static_cast<double>(std::max<Index>(size, 1));
    }
    constexpr Index most = std::numeric_limits<Index>::max() / 16;  // so that a size in bytes cannot overflow either
    detail::require(elements < static_cast<double>(most), "Shape: ", *this, " has too many elements");
  }

  constexpr int rank() const { return rank_; }
  constexpr Index size() const { return rows() * cols(); }

  /// Seen as a matrix, the last axis gives the columns and all others the rows.
  constexpr Index rows() const { return sizes_[0] * sizes_[1] * sizes_[2] * sizes_[3] * sizes_[4]; }
  constexpr Index cols() const { return sizes_[5]; }

  /// A negative axis counts from the end.
  Index operator[](int axis) const { return sizes_[slot(axis)]; }

  /// This shape with another size on one axis.
  Shape with(int axis, Index size) const {
    Axes sizes = sizes_;
    sizes[slot(axis)] = size;
    return Shape(std::span<const Index>(sizes).last(rank_));
  }

  std::span<const Index> sizes() const { return std::span(sizes_).last(rank_); }

  /// All six sizes, with ones in front.
  constexpr const Axes& padded() const { return sizes_; }

  /// Where an axis sits in `padded()`.
  int slot(int axis) const {
    detail::require(-rank_ <= axis && axis < rank_, "Shape: ", *this, " has no axis ", axis);
    return max_rank + (axis < 0 ? axis : axis - rank_);
  }

  friend constexpr bool operator==(const Shape& a, const Shape& b) {
    return a.rank_ == b.rank_ && detail::same(a.sizes_, b.sizes_);
  }

  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    return detail::print_list(out, shape.sizes());
  }

 private:
  Axes sizes_{1, 1, 1, 1, 1, 1};
  int rank_ = 0;
};

namespace detail {

/// Axes pair up from the right, and a size of one stretches to meet the other.
inline Shape broadcast(const Shape& a, const Shape& b) {
  if (a == b) return a;
  Axes sizes{};
  for (int i = 0; i < max_rank; ++i) {
    const Index left = a.padded()[i];
    const Index right = b.padded()[i];
    require(left == right || left == 1 || right == 1, "element-wise expression: shapes ", a, " and ", b,
            " do not broadcast");
    sizes[i] = left == 1 ? right : left;
  }
  return Shape(std::span<const Index>(sizes).last(std::max(a.rank(), b.rank())));
}

/// The coordinates of element n of a row-major array with these sizes.
constexpr Axes coordinates(Index n, const Axes& sizes) {
  Axes at{};
  for (int axis = max_rank - 1; axis >= 0 && n > 0; --axis) {
    at[axis] = n % sizes[axis];
    n /= sizes[axis];
  }
  return at;
}

constexpr Index offset_of(const Axes& at, const Axes& strides) {
  Index offset = 0;
  for (int axis = 0; axis < max_rank; ++axis) offset += at[axis] * strides[axis];
  return offset;
}

/// Throws unless `shape` has this axis. Returns its number counted from the first.
inline int checked_axis(const Shape& shape, int axis, const char* operation) {
  require(-shape.rank() <= axis && axis < shape.rank(), operation, ": shape ", shape, " has no axis ", axis);
  return axis < 0 ? axis + shape.rank() : axis;
}

/// `shape` as [all axes before this one, this one, all after it], which is how a kernel along an axis sees a tensor.
inline Shape around(const Shape& shape, int axis) {
  const int slot = shape.slot(axis);
  Index before = 1;
  Index after = 1;
  for (int i = 0; i < slot; ++i) before *= shape.padded()[i];
  for (int i = slot + 1; i < max_rank; ++i) after *= shape.padded()[i];
  return {before, shape.padded()[slot], after};
}

constexpr Index ceil_div(Index n, Index step) { return (n + step - 1) / step; }
constexpr Index round_up(Index n, Index step) { return ceil_div(n, step) * step; }

}  // namespace detail
}  // namespace maskattn
