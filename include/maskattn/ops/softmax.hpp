// The softmax, its logarithm and its normaliser, along any axis. Each subtracts the maximum first, so none overflows.
#pragma once

#include <limits>

#include "maskattn/ops/reductions.hpp"

namespace maskattn {
namespace detail {

/// Three statements, which are also the plain twin of a backend's fused kernel.
template <Backend B>
Tensor<B> softmax_values(const Tensor<B>& x, int axis, Softmax form) {
  if constexpr (requires { typename B::FusedSoftmax; }) {
    if (const Shape lines = around(x.shape(), axis); B::FusedSoftmax::suits(lines)) {
      const auto y = Tensor<B>::empty(x.shape());
      B::FusedSoftmax::forward(to_write(y).data(), x.contiguous().view().data(), lines, form);
      return y;
    }
  }
  const Shape line = x.shape().with(axis, 1);
  const auto shifted = x - extremes_of<Reduce::max>(x, line);
  const Tensor<B> mass = statement<B>(exp(shifted), x.shape(), line).value();
  if (form == Softmax::log) return shifted - Tensor<B>(log(mass));
  return exp(shifted) * Tensor<B>(1 / mass);
}

/// A line that gets no gradient passes none on, even if it holds NaN.
template <Backend B>
void softmax_adjoint(Gradient<B>& dx, const Tensor<B>& dy, const Tensor<B>& y, int axis, Softmax form) {
  if constexpr (requires { typename B::FusedSoftmax; }) {
    if (const Shape lines = around(y.shape(), axis); B::FusedSoftmax::suits(lines) && dy.view().contiguous()) {
      return B::FusedSoftmax::backward(dx.output(), dy.view().data(), y.view().data(), lines, form);
    }
  }
  const auto unless_zero = [](const auto& a, const auto& b) { return node<op::Keep>(a, a * b); };
  if (form == Softmax::log) {
    dx.add(dy - unless_zero(sum(dy, axis).value(), exp(y)));
  } else {
    dx.add(unless_zero(dy - sum(unless_zero(dy, y), axis).value(), y));
  }
}

template <Backend B>
Var<B> softmax_along(const Var<B>& x, int axis, Softmax form) {
  const char* name = form == Softmax::log ? "log_softmax" : "softmax";
  checked_axis(x.shape(), axis, name);
  const Tensor<B> y = softmax_values(x.value(), axis, form);
  return Recorder(x).with_any_strides().result(
      name, y, [x, y, axis, form](const Tensor<B>& dy) { softmax_adjoint(*gradient_of(x), dy, y, axis, form); });
}

template <Backend B>
Var<B> logsumexp_to(const Var<B>& x, const Shape& result) {
  if (x.shape().size() == 0) return log(statement<B>(x, x.shape(), result));
  const Tensor<B> peak = extremes_of<Reduce::max>(x.value(), result);
  const Tensor<B> shift = node<op::Keep>(abs(peak) < std::numeric_limits<double>::infinity(), peak);
  return log(statement<B>(exp(x - shift), x.shape(), result)) + shift;
}

}  // namespace detail

/// exp(x) / sum(exp(x), axis)
template <TensorExpression E>
detail::VarOf<E> softmax(const E& e, int axis = -1) {
  return detail::softmax_along<detail::BackendOf<E>>(e, axis, detail::Softmax::plain);
}

/// x - logsumexp(x, axis)
template <TensorExpression E>
detail::VarOf<E> log_softmax(const E& e, int axis = -1) {
  return detail::softmax_along<detail::BackendOf<E>>(e, axis, detail::Softmax::log);
}

/// log(sum(exp(x))), of all elements.
template <TensorExpression E>
detail::VarOf<E> logsumexp(const E& e) {
  return detail::logsumexp_to<detail::BackendOf<E>>(e, {});
}

/// Along an axis, which stays with size one.
template <TensorExpression E>
detail::VarOf<E> logsumexp(const E& e, int axis) {
  return detail::logsumexp_to<detail::BackendOf<E>>(e, detail::without(e, axis, "logsumexp"));
}

}  // namespace maskattn
