// Adds values at given indices along an axis, which is the adjoint of `gather`.
#pragma once

#include "maskattn/ops/gather.hpp"

namespace maskattn {
namespace detail {

template <Backend B>
Var<B> scattered(const Var<B>& x, const Indices& given, const Var<B>& values, int axis) {
  const Shape shape = indexing_shape(x.shape(), given.shape(), axis, "scatter_add");
  require(shape.with(axis, 1) == x.shape().with(axis, 1), "scatter_add: indices of shape ", given.shape(),
          " do not fit into ", x.shape(), " outside axis ", axis);
  const auto fits = [](Index own, Index wanted) { return own == wanted || own == 1; };
  require(values.shape().rank() <= shape.rank() && std::ranges::equal(values.shape().padded(), shape.padded(), fits),
          "scatter_add: values of shape ", values.shape(), " do not broadcast to the ", shape,
          " that the indices name");
  const Indices indices = checked_indices(given, x.shape(), axis, "scatter_add");
  const Indexing indexing{{indices.begin(), indices.shape()}, axis};
  const Tensor<B> y = x.value().clone();
  B::scatter_add(to_write(y), stretched(values.view(), shape), indexing, 1);
  const auto adjoint = [x, values, indexing, shape, kept_alive = indices](const Tensor<B>& dy) {
    if (auto* gradient = gradient_of(values)) {
      const Tensor<B> each = looked_up(dy, indexing, shape);
      if (each.size() == values.shape().size()) {
        gradient->absorb(each);
      } else {
        gradient->add(each);
      }
    }
    if (auto* gradient = gradient_of(x)) gradient->absorb(dy);
  };
  return Recorder(x, values).result("scatter_add", y, adjoint);
}

}  // namespace detail

/// A copy of x with values added: for axis 1, y[i, indices[i, j, k], k] += values[i, j, k]. The indices have as many
/// axes as x and broadcast along its others, and the values broadcast to them. Repeats add up, always in one order.
template <TensorExpression E, TensorExpression V>
detail::VarOf<E> scatter_add(const E& e, const Indices& indices, const V& values, int axis = -1) {
  return detail::scattered<detail::BackendOf<E>>(e, indices, values, axis);
}

/// With one number for all indices. Adding 1 to zeros counts them.
template <TensorExpression E>
detail::VarOf<E> scatter_add(const E& e, const Indices& indices, double value, int axis = -1) {
  return scatter_add(e, indices, Tensor<detail::BackendOf<E>>::full({}, value), axis);
}

}  // namespace maskattn
