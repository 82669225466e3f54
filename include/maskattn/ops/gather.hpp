// Elements chosen by index along an axis: NumPy's `take`, and its `take_along_axis` under the name `gather`.
#pragma once

#include <algorithm>

#include "maskattn/autodiff/var.hpp"
#include "maskattn/core/indices.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn {
namespace detail {

/// scale * table[indexing], which has this shape.
template <Backend B>
Tensor<B> looked_up(const Tensor<B>& table, const Indexing& indexing, const Shape& shape,
                    typename B::Scalar scale = 1) {
  // Adjacent numbers are read much faster, which pays for a copy if most of the table is read.
  const Tensor<B> source = 2 * shape.size() >= table.size() ? table.contiguous() : table;
  auto y = Tensor<B>::empty(shape);
  B::gather(to_write(y), source.view(), indexing, scale);
  return y;
}

/// The shape of x[indices] along an axis: that of the indices there, and on the others that of both, broadcast.
inline Shape indexing_shape(const Shape& x, const Shape& indices, int axis, const char* operation) {
  checked_axis(x, axis, operation);
  require(indices.rank() == x.rank(), operation, ": the indices have shape ", indices, ", but need as many axes as ",
          x);
  const Shape others = x.with(axis, 1);
  const auto fit = [](Index a, Index b) { return a == b || a == 1 || b == 1; };
  require(std::ranges::equal(others.padded(), indices.padded(), fit), operation, ": shape ", x,
          " and indices of shape ", indices, " do not broadcast outside axis ", axis);
  return broadcast(others, indices);
}

/// x at the indices, which are laid out as `layout`. The result is then given the shape `result`.
template <Backend B>
Var<B> indexed(const Var<B>& x, const Indices& given, const Shape& layout, int axis, const Shape& result,
               const char* operation) {
  const Shape shape = indexing_shape(x.shape(), layout, axis, operation);
  const Indices indices = checked_indices(given, x.shape(), axis, operation);
  const Indexing indexing{{indices.begin(), layout}, axis};
  const Tensor<B> y = looked_up(x.value(), indexing, shape).reshape(result);
  return Recorder(x).result(operation, y, [x, indexing, shape, kept_alive = indices](const Tensor<B>& dy) {
    B::scatter_add(gradient_of(x)->zeroed(), {dy.view().data(), shape}, indexing, 1);
  });
}

template <Backend B>
Var<B> taken(const Var<B>& x, const Indices& indices, int axis) {
  axis = checked_axis(x.shape(), axis, "take");
  const auto sizes = x.shape().sizes();
  const int rank = x.shape().rank() - 1 + indices.shape().rank();
  require(rank <= max_rank, "take: shape ", x.shape(), " and indices of shape ", indices.shape(), " would give ", rank,
          " axes, but a tensor has at most ", max_rank);
  Axes result{};
  auto next = std::ranges::copy(sizes.first(axis), result.begin()).out;
  next = std::ranges::copy(indices.shape().sizes(), next).out;
  std::ranges::copy(sizes.subspan(axis + 1), next);
  // This is `gather` with the indices in one line along the axis, broadcast along all others.
  const Shape line = Shape(std::span(Shape{}.padded()).first(sizes.size())).with(axis, indices.size());
  return indexed(x, indices, line, axis, Shape(std::span(result).first(rank)), "take");
}

}  // namespace detail

/// The entries of an axis that `indices` names. Their shape takes the place of the axis: [a, n, b] becomes [a, ..., b].
/// A negative index counts from the end.
template <TensorExpression E>
detail::VarOf<E> take(const E& e, const Indices& indices, int axis) {
  return detail::taken<detail::BackendOf<E>>(e, indices, axis);
}

/// Of all elements, numbered in row-major order.
template <TensorExpression E>
detail::VarOf<E> take(const E& e, const Indices& indices) {
  return take(reshape(e, {-1}), indices, 0);
}

/// Each line along an axis at its own indices: for axis 1, y[i, j, k] = x[i, indices[i, j, k], k]. The indices have as
/// many axes as x, and on the other axes the two broadcast. A negative index counts from the end.
template <TensorExpression E>
detail::VarOf<E> gather(const E& e, const Indices& indices, int axis = -1) {
  const Shape result = detail::indexing_shape(detail::shape_of(e), indices.shape(), axis, "gather");
  return detail::indexed<detail::BackendOf<E>>(e, indices, indices.shape(), axis, result, "gather");
}

}  // namespace maskattn
