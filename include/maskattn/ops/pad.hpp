// Puts a border round a variable.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <limits>
#include <span>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {

/// How many entries an axis gains at each end.
struct PadWidth {
  Index before = 0;
  Index after = 0;
};

namespace detail {

template <Backend B>
Var<B> bordered(const Var<B>& x, std::span<const PadWidth> given, double value) {
  const Shape& shape = x.shape();
  require(given.size() == 1 || std::ssize(given) == shape.rank(), "pad: ", given.size(), " widths for shape ", shape,
          "; it takes one for each axis, or one for all");
  std::array<Index, max_rank> before{};
  AxisList sizes = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const PadWidth& width = given[given.size() == 1 ? 0 : axis];
    constexpr Index most = std::numeric_limits<Index>::max() / 4;
    require(std::min(width.before, width.after) >= 0 && std::max(width.before, width.after) < most, "pad: axis ", axis,
            " cannot gain ", width.before, " and ", width.after, " entries");
    before[axis] = width.before;
    sizes[axis] += width.before + width.after;
  }

  const auto y = Tensor<B>::empty(Shape(sizes.all()));
  Tensor<B> inside = y;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Index end = before[axis] + shape[axis];
    if (before[axis] > 0) inside.slice(axis, 0, before[axis]).assign(value);
    if (end < sizes[axis]) inside.slice(axis, end, sizes[axis] - end).assign(value);
    inside = inside.slice(axis, before[axis], shape[axis]);
  }
  inside.assign(x.value());

  return Recorder(x).with_any_strides().result("pad", y, [x, before](Tensor<B> dy) {
    for (int axis = 0; axis < x.shape().rank(); ++axis) dy = dy.slice(axis, before[axis], x.shape()[axis]);
    gradient_of(x)->absorb(dy);
  });
}

}  // namespace detail

/// With a width for each axis, as in NumPy's `pad(x, {{1, 1}, {0, 2}})`, or one for all of them.
template <TensorExpression E>
detail::VarOf<E> pad(const E& e, std::initializer_list<PadWidth> widths, double value = 0) {
  return detail::bordered<detail::BackendOf<E>>(e, {widths.begin(), widths.size()}, value);
}

/// Along one axis, as in `pad(x, 0, {.before = 2})`.
template <TensorExpression E>
detail::VarOf<E> pad(const E& e, int axis, const PadWidth& width, double value = 0) {
  const detail::VarOf<E> x = e;
  std::array<PadWidth, max_rank> widths{};
  widths[detail::checked_axis(x.shape(), axis, "pad")] = width;
  return detail::bordered(x, std::span(widths).first(x.shape().rank()), value);
}

}  // namespace maskattn
