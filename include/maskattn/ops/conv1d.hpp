// Convolution along the rows of each sequence: directly, or as one matrix product over a copy of its windows.
#pragma once

#include "maskattn/ops/conv1d_direct.hpp"
#include "maskattn/ops/conv1d_windows.hpp"
#include "maskattn/ops/linear.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn {
namespace detail {

/// [rows, a * b] as [rows, b * a].
template <class B>
Var<B> swap_within_rows(const Var<B>& x, Index a, Index b) {
  return reshape(transpose(reshape(x, {x.rows(), a, b})), x.shape());
}

/// For one group.
template <class B>
Var<B> product_over_windows(const Var<B>& x, const Var<B>& weight, const Var<B>& bias, const PaddedRows& layout) {
  const Index out = weight.shape()[0];
  const Index in = weight.shape()[1];
  const Index kernel = weight.cols();
  Var<B> windows = unfolded(padded_rows(x, layout), layout);
  Var<B> filters = reshape(weight, {out, in * kernel});
  // A window lists its numbers by tap, and a filter by channel. Whichever is smaller is reordered.
  if (in > 1 && kernel > 1) {
    if (windows.rows() < out) {
      windows = swap_within_rows(windows, kernel, in);
    } else {
      filters = swap_within_rows(filters, in, kernel);
    }
  }
  return fused_linear<B>(windows, filters, bias, {});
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
      window, batched ? Sequences::uniform(x.shape()[0], x.shape()[1]) : options.sequences.over(x.rows(), "conv1d"));
  Var<B> y;
  // With few windows, as in a stream, reordering the filters for the direct kernel would cost more than the product.
  if (groups == 1 && (!HasWindowProduct<B> || layout.windows() < out)) {
    y = product_over_windows(x, weight, bias, layout);
  } else if (layout.ragged()) {
    const Window unpadded(window.kernel, {.stride = window.stride, .dilation = window.dilation});
    y = convolve_directly(padded_rows(x, layout), weight, bias, unpadded, groups);
    y = embedding(y, layout.window_rows(window.stride));  // drops the windows between sequences
  } else {
    y = convolve_directly(reshape(x, {layout.batch(), x.rows() / layout.batch(), x.cols()}), weight, bias, window,
                          groups);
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
