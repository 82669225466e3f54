// Sums, means and maxima. Each takes a whole formula, whose elements are never stored.
#pragma once

#include <concepts>
#include <limits>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {
namespace detail {

template <class E>
VarOf<E> largest(const E& e, const Shape& result) {
  using B = BackendOf<E>;
  const Shape shape = shape_of(e);
  require(shape.size() > 0 || result.size() == 0, "max: shape ", shape, " has no element to choose");
  const Var<B> x = e;
  auto y = Tensor<B>::full(result, -std::numeric_limits<double>::infinity());
  B::template evaluate<Reduce::max>({to_write(y), Write::add}, shape, bind<B>(x));
  return Recorder(x).reads(x.value()).result("max", y, [x, y](const Tensor<B>& dy) {
    const auto chosen = x.value() == y;
    gradient_of(x)->add(chosen * dy / statement<B>(chosen, x.shape(), y.shape()));
  });
}

}  // namespace detail

/// Of all elements.
template <TensorExpression E>
detail::VarOf<E> sum(const E& e) {
  return detail::statement<detail::BackendOf<E>>(e, detail::shape_of(e), {});
}

/// Along an axis, which stays with size one, so that the result broadcasts against the input.
template <TensorExpression E>
detail::VarOf<E> sum(const E& e, int axis) {
  const Shape shape = detail::shape_of(e);
  return detail::statement<detail::BackendOf<E>>(e, shape, shape.with(axis, 1));
}

template <TensorExpression E>
detail::VarOf<E> mean(const E& e) {
  return sum(e) / detail::shape_of(e).size();
}

template <TensorExpression E>
detail::VarOf<E> mean(const E& e, int axis) {
  return sum(e, axis) / detail::shape_of(e)[axis];
}

/// Elements that tie share the gradient equally.
template <TensorExpression E>
detail::VarOf<E> max(const E& e) {
  return detail::largest(e, {});
}

template <TensorExpression E>
detail::VarOf<E> max(const E& e, int axis) {
  return detail::largest(e, detail::shape_of(e).with(axis, 1));
}

template <TensorExpression E>
detail::VarOf<E> min(const E& e) {
  return -max(-e);
}

template <TensorExpression E>
detail::VarOf<E> min(const E& e, int axis) {
  return -max(-e, axis);
}

// The second argument is an axis. To compare elements with a number, use `maximum` and `minimum`.
void max(const TensorExpression auto& e, std::floating_point auto number) = delete;
void min(const TensorExpression auto& e, std::floating_point auto number) = delete;

/// Along the last axis.
template <TensorExpression E>
detail::VarOf<E> log_softmax(const E& e) {
  const detail::VarOf<E> x = e;
  const auto shifted = x - max(x.value(), -1);
  return shifted - log(sum(exp(shifted), -1));
}

template <TensorExpression E>
detail::VarOf<E> softmax(const E& e) {
  return exp(log_softmax(e));
}

}  // namespace maskattn
