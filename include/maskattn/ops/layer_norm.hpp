// Layer normalisation and RMS normalisation.
#pragma once

#include <array>
#include <utility>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {
namespace detail {

/// A layer norm, or without a bias an RMS norm.
template <class B>
Var<B> normalized(const Var<B>& x, const Var<B>& gain, const Var<B>& bias, double epsilon) {
  using S = typename B::Scalar;
  const Tensor<B> rows = in_rows(x.value());
  const Tensor<B> scale = gain.value().contiguous();
  const Tensor<B> shift = bias.defined() ? bias.value().contiguous() : Tensor<B>();
  auto statistics = Tensor<B>::empty({x.rows(), 2});
  const NormArguments<S> call{rows.view().matrix(), scale.view().data(),
                              shift.defined() ? shift.view().data() : nullptr, static_cast<S>(epsilon),
                              to_write(statistics).data()};
  auto y = Tensor<B>::empty(x.shape());
  B::layer_norm(to_write(y).matrix(), call);

  Recorder recorder(x, gain, bias);
  if (!recorder.recording()) return recorder.constant(std::move(y));
  recorder.reads(rows).reads(scale);
  const char* name = bias.defined() ? "layer_norm" : "rms_norm";
  return recorder.result(name, y, [=, held = std::array{rows, scale, shift, statistics}](const Tensor<B>& dy) {
    const auto sums = [](const Var<B>& v) { return v.tracked() ? gradient_of(v)->zeroed().data() : nullptr; };
    B::layer_norm_backward(call, {dy.view().matrix(), output_for(x), sums(gain), sums(bias)});
  });
}

}  // namespace detail

/// (x - mean) / sqrt(variance + epsilon) * gain + bias, along the last axis.
template <TensorExpression X, class B = detail::BackendOf<X>>
Var<B> layer_norm(const X& input, const detail::VarOf<X>& gain, const detail::VarOf<X>& bias, double epsilon = 1e-5) {
  const Var<B> x = input;
  detail::require(gain.shape() == Shape{x.cols()} && bias.shape() == gain.shape(), "layer_norm: x has shape ",
                  x.shape(), ", the gain ", gain.shape(), " and the bias ", bias.shape(),
                  "; it takes [..., n], [n] and [n]");
  return detail::normalized<B>(x, gain, bias, epsilon);
}

/// x / sqrt(mean(x^2) + epsilon) * gain, along the last axis (Zhang and Sennrich 2019).
template <TensorExpression X, class B = detail::BackendOf<X>>
Var<B> rms_norm(const X& input, const detail::VarOf<X>& gain, double epsilon = 1e-6) {
  const Var<B> x = input;
  detail::require(gain.shape() == Shape{x.cols()}, "rms_norm: x has shape ", x.shape(), " and the gain ", gain.shape(),
                  "; it takes [..., n] and [n]");
  return detail::normalized<B>(x, gain, {}, epsilon);
}

}  // namespace maskattn
