// The same numbers under another shape or in another order. Only a reshape of a strided tensor copies them.
#pragma once

#include "maskattn/autodiff/var.hpp"

namespace maskattn {

/// In row-major order. One size may be -1, which takes what the others leave.
template <TensorExpression E>
detail::VarOf<E> reshape(const E& e, const AxisList& shape) {
  const detail::VarOf<E> x = e;
  return detail::Recorder(x).result("reshape", x.value().reshape(shape),
                                    [x](const auto& dy) { detail::gradient_of(x)->absorb(dy); });
}

/// Swaps two axes, by default the last two.
template <TensorExpression E>
detail::VarOf<E> transpose(const E& e, int a = -2, int b = -1) {
  const detail::VarOf<E> x = e;
  const auto adjoint = [x, a, b](const auto& dy) { detail::gradient_of(x)->absorb(dy.transposed(a, b)); };
  return detail::Recorder(x).with_any_strides().result("transpose", x.value().transposed(a, b), adjoint);
}

/// Axis i of the result is axis `order[i]`.
template <TensorExpression E>
detail::VarOf<E> permute(const E& e, const AxisList& order) {
  const detail::VarOf<E> x = e;
  return detail::Recorder(x).with_any_strides().result(
      "permute", x.value().permuted(order), [x, order](const auto& dy) {
        AxisList inverse = order;
        for (int i = 0; i < order.size(); ++i) inverse[static_cast<int>(order[i] + order.size()) % order.size()] = i;
        detail::gradient_of(x)->absorb(dy.permuted(inverse));
      });
}

/// Reverses an axis.
template <TensorExpression E>
detail::VarOf<E> flip(const E& e, int axis) {
  const detail::VarOf<E> x = e;
  const auto adjoint = [x, axis](const auto& dy) { detail::gradient_of(x)->absorb(dy.flipped(axis)); };
  return detail::Recorder(x).with_any_strides().result("flip", x.value().flipped(axis), adjoint);
}

/// Reverses every axis.
template <TensorExpression E>
detail::VarOf<E> flip(const E& e) {
  detail::VarOf<E> x = e;
  for (int axis = 0; axis < x.shape().rank(); ++axis) x = flip(x, axis);
  return x;
}

/// Stretches axes of size one, and puts new ones in front. The result's `value()` is read-only.
template <TensorExpression E>
detail::VarOf<E> broadcast_to(const E& e, const Shape& shape) {
  const detail::VarOf<E> x = e;
  const auto adjoint = [x](const auto& dy) { detail::gradient_of(x)->add(dy); };
  return detail::Recorder(x).with_any_strides().result("broadcast_to", x.value().broadcast_to(shape), adjoint);
}

}  // namespace maskattn
