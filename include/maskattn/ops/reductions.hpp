// Sums, means, variances and extremes. A sum or a mean takes a whole formula, whose elements are never stored.
#pragma once

#include <algorithm>
#include <concepts>

#include "maskattn/autodiff/var.hpp"
#include "maskattn/expr/functions.hpp"
#include "maskattn/expr/logic.hpp"

namespace maskattn {
namespace detail {

/// Over the axes on which `result` is smaller. It records nothing.
template <Reduce R, Backend B>
Tensor<B> extremes_of(const Tensor<B>& x, const Shape& result) {
  const auto y = Tensor<B>::empty(result);
  B::template evaluate<R>({to_write(y)}, x.shape(), bind<B>(x));
  return y;
}

template <Backend B>
Var<B> extreme(const Var<B>& x, const Shape& result, Reduce which) {
  const char* name = which == Reduce::max ? "max" : "min";
  const Tensor<B>& values = x.value();
  require(values.size() > 0 || result.size() == 0, name, ": shape ", x.shape(), " has no element to choose");
  const Tensor<B> y =
      which == Reduce::max ? extremes_of<Reduce::max>(values, result) : extremes_of<Reduce::min>(values, result);
  return Recorder(x).reads(values).with_any_strides().result(name, y, [x, y](const Tensor<B>& dy) {
    const auto chosen = x.value() == y;
    const Tensor<B> share = dy / statement<B>(chosen, x.shape(), y.shape()).value();
    gradient_of(x)->add(chosen * share);
  });
}

/// The shape of a reduction along an axis.
template <TensorExpression E>
Shape without(const E& e, int axis, const char* operation) {
  const Shape shape = shape_of(e);
  return shape.with(checked_axis(shape, axis, operation), 1);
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
  return detail::statement<detail::BackendOf<E>>(e, detail::shape_of(e), detail::without(e, axis, "sum"));
}

template <TensorExpression E>
detail::VarOf<E> mean(const E& e) {
  return sum(e) / detail::shape_of(e).size();
}

template <TensorExpression E>
detail::VarOf<E> mean(const E& e, int axis) {
  const Shape shape = detail::shape_of(e);
  const Index count = shape[detail::checked_axis(shape, axis, "mean")];
  return sum(e, axis) / count;
}

/// Elements that tie share the gradient equally.
template <TensorExpression E>
detail::VarOf<E> max(const E& e) {
  return detail::extreme<detail::BackendOf<E>>(e, {}, detail::Reduce::max);
}

template <TensorExpression E>
detail::VarOf<E> max(const E& e, int axis) {
  return detail::extreme<detail::BackendOf<E>>(e, detail::without(e, axis, "max"), detail::Reduce::max);
}

template <TensorExpression E>
detail::VarOf<E> min(const E& e) {
  return detail::extreme<detail::BackendOf<E>>(e, {}, detail::Reduce::min);
}

template <TensorExpression E>
detail::VarOf<E> min(const E& e, int axis) {
  return detail::extreme<detail::BackendOf<E>>(e, detail::without(e, axis, "min"), detail::Reduce::min);
}

// The second argument is an axis. To compare elements with a number, use `maximum` and `minimum`.
void max(const TensorExpression auto& e, std::floating_point auto number) = delete;
void min(const TensorExpression auto& e, std::floating_point auto number) = delete;

struct VarianceOptions {
  double ddof = 0;  ///< The squares are divided by their number less this. 1 gives the unbiased estimate.
};

namespace detail {

/// In two passes, so that a large mean does not swallow the spread. The mean's own gradient sums to zero.
template <Backend B>
Var<B> variance_to(const Var<B>& x, const Shape& result, const VarianceOptions& options) {
  const Index terms = x.shape().size() / std::max<Index>(result.size(), 1);
  const auto count = static_cast<double>(terms);
  require(count > options.ddof || result.size() == 0, "variance: shape ", x.shape(), " has ", count,
          " numbers for each result, but ddof is ", options.ddof);
  const Tensor<B> centre = statement<B>(x.value(), x.shape(), result).value() / count;
  return statement<B>(square(x - centre), x.shape(), result) / (count - options.ddof);
}

}  // namespace detail

/// The mean square of the distances from the mean, as NumPy's `var`.
template <TensorExpression E>
detail::VarOf<E> variance(const E& e, const VarianceOptions& options = {}) {
  return detail::variance_to<detail::BackendOf<E>>(e, {}, options);
}

/// The axis has a deduced type, so that braces are always the options.
template <TensorExpression E>
detail::VarOf<E> variance(const E& e, std::integral auto axis, const VarianceOptions& options = {}) {
  return detail::variance_to<detail::BackendOf<E>>(e, detail::without(e, static_cast<int>(axis), "variance"), options);
}

}  // namespace maskattn
