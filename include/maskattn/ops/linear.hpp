// A linear layer's product, with the bias, ReLU, dropout and residual that follow it in the same pass.
#pragma once

#include <utility>

#include "maskattn/ops/dropout.hpp"
#include "maskattn/ops/matmul.hpp"

namespace maskattn {

/// Steps after the product, in this order. Each is optional.
template <Backend B = Cpu<float>>
struct LinearOptions {
  bool relu = false;
  Dropout dropout{};
  Sequences sequences{};  ///< Of the rows, for dropout.
  Var<B> residual{};
};

namespace detail {

template <class B>
Var<B> fused_linear(const Var<B>& x, const Var<B>& weight, const Var<B>& bias, LinearOptions<B> options) {
  require(weight.shape().rank() == 2 && x.shape().rank() >= 1 && x.cols() == weight.cols(), "linear: x has shape ",
          x.shape(), " and the weight ", weight.shape(), "; it takes [..., in] and [out, in]");
  auto y = Tensor<B>::empty(x.shape().with(-1, weight.rows()));
  check(options.dropout, "linear");
  if (options.dropout.active()) options.sequences = options.sequences.over(x.rows(), "linear");

  Epilogue<typename B::Scalar> epilogue{
      .relu = options.relu, .dropout = options.dropout, .sequences = options.sequences};
  const Tensor<B> shift = bias.defined() ? bias.value().contiguous() : Tensor<B>();
  if (shift.defined()) {
    require(shift.shape() == Shape{y.cols()}, "linear: the bias has shape ", shift.shape(), " for ", y.cols(),
            " outputs");
    epilogue.bias = shift.view().data();
  }
  const Tensor<B> residual = options.residual.defined() ? in_rows(options.residual.value()) : Tensor<B>();
  if (residual.defined()) {
    require(residual.shape() == y.shape(), "linear: the residual has shape ", residual.shape(), ", not ", y.shape());
    epilogue.residual = residual.view().matrix();
  }
  multiply_by(to_write(y).matrix(), as_matrix(x.value()).view().matrix(), weight, true, epilogue);

  Recorder recorder(x, weight, bias, options.residual);
  if (!recorder.recording()) return recorder.constant(std::move(y));
  note_factors(recorder, x, weight);
  const Tensor<B> activated = options.relu ? y : Tensor<B>();
  return recorder.result("linear", y, [=](const Tensor<B>& dy) {
    const bool reuses = exclusive(dy);
    Tensor<B> g = dy;
    if (options.relu) {  // a positive output was neither cut off nor dropped
      if (!reuses) g = Tensor<B>::empty(dy.shape());
      g.assign(node<op::Keep>(activated > 0, dy * options.dropout.scale()));
    } else if (options.dropout.active()) {
      g = dropped(dy, options.dropout, options.sequences);
    }
    if (bias.tracked()) gradient_of(bias)->add(g);
    product_backward(g, x, weight, true);
    if (options.residual.tracked()) gradient_of(options.residual)->absorb(dy);
  });
}

}  // namespace detail

/// residual + dropout(relu(x weight^T + bias)), with a weight of shape [out, in]. The bias may be `{}`.
template <TensorExpression X, class B = detail::BackendOf<X>>
Var<B> linear(const X& x, const detail::VarOf<X>& weight, const detail::VarOf<X>& bias = {},
              LinearOptions<detail::BackendOf<X>> options = {}) {
  if (options.relu && options.residual.defined()) {  // ReLU's adjoint reads the output, which a residual would spoil
    const Var<B> residual = std::exchange(options.residual, {});
    return residual + detail::fused_linear<B>(x, weight, bias, std::move(options));
  }
  return detail::fused_linear<B>(x, weight, bias, std::move(options));
}

}  // namespace maskattn
