// The same memory under other sizes and strides: slices, permutations, flips, broadcasts and new shapes.
#pragma once

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <ostream>
#include <span>
#include <utility>

#include "maskattn/core/view.hpp"

namespace maskattn {

/// Up to six numbers, one for each axis. Unlike a `Shape` they may be negative, as in `reshape(x, {-1, 4})` and
/// `permute(x, {0, -1, 1})`.
class AxisList {
 public:
  AxisList() = default;
  AxisList(std::initializer_list<Index> numbers) : AxisList(std::span(numbers.begin(), numbers.size())) {}
  AxisList(const Shape& shape) : AxisList(shape.sizes()) {}
  explicit AxisList(std::span<const Index> numbers) : count_(static_cast<int>(numbers.size())) {
    detail::require(count_ <= max_rank, "a list names ", count_, " axes, but a tensor has at most ", max_rank);
    std::ranges::copy(numbers, numbers_.begin());
  }

  int size() const { return count_; }
  Index& operator[](int i) { return numbers_[i]; }
  Index operator[](int i) const { return numbers_[i]; }
  std::span<const Index> all() const { return std::span(numbers_).first(count_); }

  friend std::ostream& operator<<(std::ostream& out, const AxisList& list) {
    return detail::print_list(out, list.all());
  }

 private:
  Axes numbers_{};
  int count_ = 0;
};

namespace detail {

/// The shape for the elements of `from` that `sizes` asks for. One size may be -1, which takes what the others leave.
inline Shape resolved(const Shape& from, const AxisList& sizes) {
  AxisList known = sizes;
  int open = -1;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] >= 0) continue;
    require(sizes[axis] == -1 && open < 0, "reshape: in ", sizes,
            " only one size may be negative, and that must be -1");
    known[open = axis] = 1;
  }
  Shape to(known.all());
  if (open >= 0) {
    require(to.size() > 0, "reshape: in ", sizes, " the -1 could be any size, since another is 0");
    to = to.with(open, from.size() / to.size());
  }
  require(to.size() == from.size(), "reshape: ", from, " and ", sizes, " differ in size");
  return to;
}

template <class T>
View<T> sliced(const View<T>& x, int axis, Index first, Index count) {
  const Shape& shape = x.shape();
  checked_axis(shape, axis, "slice");
  require(first >= 0 && count >= 0 && count <= shape[axis] - first, "slice: ", count, " entries from ", first,
          " lie outside axis ", axis, " of ", shape);
  const Index offset = count == 0 ? 0 : first * x.strides()[shape.slot(axis)];
  return {x.data() + offset, shape.with(axis, count), x.strides()};
}

/// One entry of an axis, without that axis. A negative index counts from the end.
template <class T>
View<T> entry_of(const View<T>& x, int axis, Index index) {
  const int slot = x.shape().slot(checked_axis(x.shape(), axis, "entry"));
  Axes sizes = x.shape().padded();
  Axes strides = x.strides();
  require(-sizes[slot] <= index && index < sizes[slot], "entry: ", index, " lies outside axis ", axis, " of ",
          x.shape());
  T* first = x.data() + (index < 0 ? index + sizes[slot] : index) * strides[slot];
  std::shift_right(sizes.begin(), sizes.begin() + slot + 1, 1);
  std::shift_right(strides.begin(), strides.begin() + slot + 1, 1);
  return {first, Shape(std::span(sizes).last(x.shape().rank() - 1)), strides};
}

/// Axis i of the result is axis `order[i]` of x.
template <class T>
View<T> permuted(const View<T>& x, const AxisList& order) {
  const Shape& shape = x.shape();
  const int rank = shape.rank();
  AxisList sizes = shape;
  Axes strides{};
  unsigned seen = 0;
  for (int i = 0; i < rank && order.size() == rank && -rank <= order[i] && order[i] < rank; ++i) {
    const int slot = shape.slot(static_cast<int>(order[i]));
    seen |= 1U << slot;
    sizes[i] = shape.padded()[slot];
    strides[shape.slot(i)] = x.strides()[slot];
  }
  require(order.size() == rank && std::popcount(seen) == rank, "permute: ", order, " does not name each axis of ",
          shape, " once");
  return {x.data(), Shape(sizes.all()), strides};
}

/// The order for `permuted` that swaps two axes.
inline AxisList swapping(const Shape& shape, int a, int b) {
  AxisList order = shape;
  for (int axis = 0; axis < order.size(); ++axis) order[axis] = axis;
  std::swap(order[checked_axis(shape, a, "transpose")], order[checked_axis(shape, b, "transpose")]);
  return order;
}

template <class T>
View<T> flipped(const View<T>& x, int axis) {
  const int slot = x.shape().slot(checked_axis(x.shape(), axis, "flip"));
  if (x.shape().size() == 0) return x;
  Axes strides = x.strides();
  T* last = x.data() + (x.shape().padded()[slot] - 1) * strides[slot];
  strides[slot] = -strides[slot];
  return {last, x.shape(), strides};
}

/// An axis of size one has stride zero already, so only the shape changes.
template <class T>
View<T> stretched(const View<T>& x, const Shape& to) {
  const auto fits = [](Index own, Index wanted) { return own == wanted || own == 1; };
  require(x.shape().rank() <= to.rank() && std::ranges::equal(x.shape().padded(), to.padded(), fits),
          "broadcast_to: shape ", x.shape(), " does not broadcast to ", to);
  return {x.data(), to, x.strides()};
}

/// The one element at these coordinates. A negative one counts from the end.
template <class T>
View<T> element(const View<T>& x, const AxisList& at) {
  const Shape& shape = x.shape();
  require(at.size() == shape.rank(), "the index ", at, " needs one number for each axis of ", shape);
  Axes place{};
  for (int axis = 0; axis < at.size(); ++axis) {
    const Index size = shape[axis];
    require(-size <= at[axis] && at[axis] < size, "the index ", at, " lies outside shape ", shape);
    place[shape.slot(axis)] = at[axis] < 0 ? at[axis] + size : at[axis];
  }
  return {&x[place], Shape{}};
}

}  // namespace detail
}  // namespace maskattn
