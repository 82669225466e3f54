// Convolution along the rows of each sequence: a matrix product over its windows, or a sum of taps if it is depthwise.
#pragma once

#include "maskattn/ops/conv1d_windows.hpp"
#include "maskattn/ops/linear.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn {
namespace detail {

/// The windows of a contiguous [batch, time, channels], as [batch, windows, kernel, channels] on the same memory.
template <class B>
Tensor<B> window_view(const Tensor<B>& x, const Window& window) {
  const Index time = x.shape()[1];
  const Index channels = x.cols();
  const Shape shape{x.shape()[0], (time - window.span) / window.stride + 1, window.kernel, channels};
  return restrided(
      x, {x.view().data(), shape, {time * channels, window.stride * channels, window.dilation * channels, 1}});
}

/// total += a b, summed over the axes that `total` lacks. It has as many axes as they have.
template <class B>
void add_products(const View<typename B::Scalar>& total, const Tensor<B>& a, const Tensor<B>& b) {
  B::template evaluate<Reduce::sum>({total, Write::add}, broadcast(a.shape(), b.shape()), bind<B>(a * b));
}

/// The gradient of the input of a depthwise convolution, from dy [batch, windows, 1, channels].
template <class B, class S = typename B::Scalar>
void add_transposed_taps(const View<S>& dx, const Tensor<B>& dy, const Tensor<B>& taps, const Window& window) {
  const Index batch = dx.shape()[0];
  const Index time = dx.shape()[1];
  const Index channels = dy.cols();
  const Index count = dy.shape()[1];
  if (window.stride == 1) {  // The same convolution with its taps reversed, which passes over dx only once.
    const auto wide = Tensor<B>::zeros({batch, time + window.span - 1, channels});
    wide.slice(1, window.span - 1, count).assign(dy.reshape({batch, count, channels}));
    return add_products<B>({dx.data(), {batch, time, 1, channels}}, window_view(wide, window), taps.flipped(0));
  }
  for (Index k = 0; k < window.kernel; ++k) {
    const View<S> rows(dx.data() + k * window.dilation * channels, dy.shape(),
                       {time * channels, window.stride * channels, 0, 1});
    Tensor<B> part = Tensor<B>::borrow(rows);
    part += dy * taps.slice(0, k, 1);
  }
}

/// Of padded rows, with one filter for each channel. The channels lie along the lanes, and no window is copied.
template <class B>
Var<B> depthwise(const Var<B>& x, const Var<B>& weight, const Var<B>& bias, const Window& window) {
  const Tensor<B> taps = weight.value().reshape({x.cols(), window.kernel}).transposed().clone();
  const Tensor<B> windows = window_view(x.value(), window);
  const Shape shape = windows.shape().with(2, 1);
  const Tensor<B> y = bias.defined() ? Tensor<B>::empty(shape).assign(bias.value()) : Tensor<B>::zeros(shape);
  add_products(to_write(y), windows, taps);

  Recorder recorder(x, weight, bias);
  note_factors(recorder, x, weight);
  return recorder.result("conv1d", y.reshape({y.rows(), y.cols()}), [=](const Tensor<B>& dy) {
    if (bias.tracked()) gradient_of(bias)->add(dy);
    if (x.tracked()) add_transposed_taps(gradient_of(x)->zeroed(), dy.reshape(shape), taps, window);
    if (weight.tracked()) {
      const auto sums = Tensor<B>::zeros(taps.shape());
      add_products(to_write(sums), windows, dy.reshape(shape));
      gradient_of(weight)->absorb(sums.transposed());
    }
  });
}

/// [rows, a * b] as [rows, b * a].
template <class B>
Var<B> swap_within_rows(const Var<B>& x, Index a, Index b) {
  return reshape(transpose(reshape(x, {x.rows(), a, b})), x.shape());
}

/// Of padded rows, as one matrix product for each group.
template <class B>
Var<B> product_over_windows(const Var<B>& x, const Var<B>& weight, const Var<B>& bias, const PaddedRows& layout,
                            Index groups) {
  const Index out = weight.shape()[0];
  const Index in = weight.shape()[1];
  const Index kernel = weight.cols();
  Var<B> windows = unfolded(x, layout, groups);
  Var<B> filters = reshape(weight, {out, in * kernel});
  // A window lists its numbers by tap, and a filter by channel. Whichever is smaller is reordered.
  if (in > 1 && kernel > 1) {
    if (windows.rows() < out) {
      windows = swap_within_rows(windows, kernel, in);
    } else {
      filters = swap_within_rows(filters, in, kernel);
    }
  }
  if (groups == 1) return fused_linear<B>(windows, filters, bias, {});

  const Var<B> by_channel = matmul(reshape(filters, {groups, out / groups, in * kernel}),
                                   transpose(reshape(windows, {groups, layout.windows(), in * kernel})));
  return transpose(reshape(by_channel, {out, layout.windows()})) + (bias.defined() ? bias : Tensor<B>::zeros({out}));
}

template <class B>
Var<B> convolved(const Var<B>& x, const Var<B>& weight, const Var<B>& bias, const Conv1dOptions& options) {
  const bool batched = x.shape().rank() == 3;
  require((batched || x.shape().rank() == 2) && weight.shape().rank() == 3, "conv1d: x has shape ", x.shape(),
          " and the weight ", weight.shape(),
          "; it takes [rows, in] or [batch, time, in], and [out, in / groups, kernel]");
  const Window window(weight.cols(), options);
  const Index groups = options.groups;
  const Index out = weight.shape()[0];
  require(x.cols() % groups == 0 && x.cols() / groups == weight.shape()[1] && out % groups == 0, "conv1d: x of shape ",
          x.shape(), " and the weight ", weight.shape(), " do not fit with groups = ", groups,
          "; channels are the last axis of x, and the weight is [out, in / groups, kernel]");
  if (bias.defined()) {
    require(bias.shape() == Shape{out}, "conv1d: the bias has shape ", bias.shape(), " for ", out, " outputs");
  }
  require(!batched || !options.sequences.specified(), "conv1d: x of shape ", x.shape(),
          " is a batch already; sequences are for packed [rows, in]");

  const PaddedRows layout(
      window, batched ? Sequences::uniform(x.shape()[0], x.shape()[1]) : options.sequences.over(x.rows(), "conv1d"),
      groups);
  const Var<B> rows = padded_rows(x, layout);
  Var<B> y;
  if (groups > 1 && groups == x.cols() && groups == out && layout.windows() > 0) {
    y = depthwise(rows, weight, bias, window);
    if (layout.ragged()) y = embedding(y, layout.window_rows(window.stride));  // drops those between sequences
  } else {
    y = product_over_windows(rows, weight, bias, layout, groups);
  }
  return batched ? reshape(y, {x.shape()[0], window.count(x.shape()[1]), out}) : y;
}

}  // namespace detail

/// y[t, o] = bias[o] + the sum over c and k of weight[o, c, k] x[t stride + k dilation - padding, c], within each
/// sequence. x is [rows, in] or [batch, time, in], and the weight is [out, in / groups, kernel]. The bias may be `{}`.
template <TensorExpression X, class B = detail::BackendOf<X>>
Var<B> conv1d(const X& x, const detail::VarOf<X>& weight, const detail::VarOf<X>& bias = {},
              const Conv1dOptions& options = {}) {
  return detail::convolved<B>(x, weight, bias, options);
}

/// How the rows that `conv1d` gives for `options.sequences` divide. Unspecified sequences stay so.
inline Sequences conv1d_sequences(Index kernel, const Conv1dOptions& options) {
  const detail::Window window(kernel, options);
  const Sequences& input = options.sequences;
  if (!input.specified() || (window.stride == 1 && window.before + window.after == window.span - 1)) return input;
  detail::PoolVector<Index> lengths(input.count());
  detail::PoolVector<Index> ids(input.count());  // so that a sequence's dropout still does not depend on its batch
  for (Index i = 0; i < input.count(); ++i) {
    lengths[i] = window.count(input.length(i));
    if (lengths[i] > 0) ids[i] = static_cast<Index>(input.row_id(input.offset(i)));
  }
  return {lengths, ids};
}

}  // namespace maskattn
