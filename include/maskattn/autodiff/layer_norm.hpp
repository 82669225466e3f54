// Layer normalisation.
#pragma once

#include <array>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {

/// (x - mean) / sqrt(variance + epsilon) * gain + bias, along the last axis.
template <TensorExpression X, class B = detail::BackendOf<X>>
Var<B> layer_norm(const X& input, const detail::VarOf<X>& gain, const detail::VarOf<X>& bias, double epsilon = 1e-5) {
  using S = typename B::Scalar;
  const Var<B> x = input;
  detail::require(gain.shape() == Shape{x.cols()} && bias.shape() == gain.shape(), "layer_norm: x has shape ",
                  x.shape(), ", the gain ", gain.shape(), " and the bias ", bias.shape(),
                  "; it takes [..., n], [n] and [n]");
  const Tensor<B> rows = detail::in_rows(x.value());
  const Tensor<B> scale = gain.value().contiguous();
  const Tensor<B> shift = bias.value().contiguous();
  auto statistics = Tensor<B>::empty({x.rows(), 2});
  const detail::NormArguments<S> call{rows.view().matrix(), scale.view().data(), shift.view().data(),
                                      static_cast<S>(epsilon), statistics.mutable_view().data()};
  auto y = Tensor<B>::empty(x.shape());
  B::layer_norm(y.mutable_view().matrix(), call);

  const detail::Recorder recorder(x, gain, bias);
  if (!recorder.recording()) return y;
  return recorder.result(y, [=, held = std::array{rows, scale, shift, statistics}](const Tensor<B>& dy) {
    const auto sums = [](const Var<B>& v) { return v.tracked() ? detail::gradient_of(v)->zeroed().data() : nullptr; };
    B::layer_norm_backward(call, {dy.view().matrix(), detail::output_for(x), sums(gain), sums(bias)});
  });
}

}  // namespace maskattn
