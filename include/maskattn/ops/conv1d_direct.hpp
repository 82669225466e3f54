// Convolution without a copy of its windows. The result and both gradients are each a sum of products of strided views.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>

#include "maskattn/ops/conv1d_options.hpp"
#include "maskattn/ops/matmul.hpp"

namespace maskattn::detail {

template <class B>
concept HasWindowProduct = requires { B::window_product; };

/// y [a, b, 1, 1, groups, n] = bias + x [a, b, c, d, groups, 1] w [c, d, groups, n], summed over c and d. The statement
/// is the plain twin of a backend's own kernel.
template <class B, class S = typename B::Scalar>
void sum_products(const Output<S>& y, const Tensor<B>& x, const Tensor<B>& w, const Tensor<B>& bias = {}) {
  if constexpr (HasWindowProduct<B>) {
    B::window_product(y, x.view(), w.view(), bias.defined() ? bias.view().data() : nullptr);
  } else {
    Tensor<B> sums = statement<B>(x * w, broadcast(x.shape(), w.shape()), y.view.shape()).value();
    if (bias.defined()) sums += bias;
    B::template evaluate<Reduce::sum>(y, sums.shape(), bind<B>(sums));
  }
}

inline constexpr Index folded_rows = 16;

/// The same for a few channels that do not mix, which would leave most lanes idle. The rows along b lie end to end, so
/// a run of them counts as one row of more channels.
template <class B, class S = typename B::Scalar>
void sum_folded_products(const Output<S>& y, const Tensor<B>& x, const Tensor<B>& w, const Tensor<B>& bias) {
  const Index channels = x.shape()[4];
  const auto folded = [&]<class T>(const View<T>& view) {
    Axes strides = view.strides();
    strides[1] *= folded_rows;
    strides[4] = 1;
    return View<T>(view.data(), view.shape().with(1, view.shape()[1] / folded_rows).with(4, folded_rows * channels),
                   strides);
  };
  const auto repeated = [&](const Tensor<B>& all) {
    const Index rows = all.size() / channels;
    return all.reshape({rows, 1, channels}).broadcast_to({rows, folded_rows, channels}).reshape({rows, 1, -1, 1});
  };
  sum_products<B, S>({folded(y.view), y.write}, restrided(x, folded(x.view())), repeated(w),
                     bias.defined() ? repeated(bias) : bias);
}

/// Some rows of [batch, time, channels]. Those that lie outside it are zeros, and only then is the result a copy.
template <class B>
Tensor<B> rows_or_zeros(const Tensor<B>& x, Index first, Index count) {
  const Index begin = std::max<Index>(first, 0);
  const Index inside = std::min(first + count, x.shape()[1]) - begin;
  if (inside == count) return x.slice(1, first, count);
  auto rows = Tensor<B>::zeros(x.shape().with(1, count));
  if (inside > 0) rows.slice(1, begin - first, inside).assign(x.slice(1, begin, inside));
  return rows;
}

/// Calls `visit(first, windows)` for the windows that reach before x, for those inside it, and for the rest of `count`.
/// x is [batch, time, channels], and `windows` is [batch, some, kernel, channels / groups, groups, 1].
template <class B, class Visit>
void for_each_stretch(const Tensor<B>& x, const Window& window, Index count, Index groups, const Visit& visit) {
  const Index last_start = window.before + x.shape()[1] - window.span;
  const Index begin = std::min(count, ceil_div(std::max<Index>(window.before, 0), window.stride));
  const Index end = std::clamp(last_start < 0 ? 0 : last_start / window.stride + 1, begin, count);
  const Index width = x.cols() / groups;
  for (const auto& [first, some] : {std::pair<Index, Index>{0, begin}, {begin, end - begin}, {end, count - end}}) {
    if (some == 0) continue;
    const Tensor<B> rows =
        rows_or_zeros(x, first * window.stride - window.before, (some - 1) * window.stride + window.span);
    const auto view = rows.view();
    const Index row = view.row_stride();
    visit(first,
          restrided(rows, {view.data(),
                           {x.shape()[0], some, window.kernel, width, groups, 1},
                           {view.strides()[row_slot - 1], window.stride * row, window.dilation * row, 1, width, 0}}));
  }
}

/// Writes y [batch, windows, 1, 1, groups, n], from contiguous rows and filters of [kernel, in / groups, groups, n].
template <class B, class S = typename B::Scalar>
void correlate(const Output<S>& y, const Tensor<B>& x, const Window& window, const Tensor<B>& filters,
               const Tensor<B>& bias = {}) {
  if (y.view.shape().size() == 0) return;
  const Index groups = filters.shape()[2];
  const bool few_separate_channels = filters.size() == window.kernel * groups && groups < folded_rows;
  const bool folds = few_separate_channels && window.stride == 1 && y.view.strides()[1] == groups;
  for_each_stretch(x, window, y.view.shape()[1], groups, [&](Index first, const Tensor<B>& windows) {
    const Index count = windows.shape()[1];
    const Index folded = folds && count >= 1024 ? count / folded_rows * folded_rows : 0;
    if (folded > 0) {
      sum_folded_products<B, S>({sliced(y.view, 1, first, folded), y.write}, windows.slice(1, 0, folded), filters,
                                bias);
    }
    sum_products<B, S>({sliced(y.view, 1, first + folded, count - folded), y.write},
                       windows.slice(1, folded, count - folded), filters, bias);
  });
}

/// The transposed convolution, in polyphase form: the rows of dx that lie `stride` apart all meet the same taps, so
/// they are a convolution of dy with stride one. `reversed` is [kernel, out / groups, groups, in / groups], last tap
/// first.
template <class B, class S = typename B::Scalar>
void transposed_convolution(Gradient<B>& gradient, const Tensor<B>& dy, const Window& window,
                            const Tensor<B>& reversed) {
  const Index stride = window.stride;
  const Index common = std::gcd(stride, window.dilation);
  const Index period = stride / common;  // taps this far apart meet the same rows
  const Index phases = std::min(window.kernel, period);
  const Output<S> dx = phases == stride ? gradient.output() : Output<S>{gradient.zeroed(), Write::add};
  const Shape& shape = dx.view.shape();
  if (shape.size() == 0) return;
  const Index width = reversed.cols();
  for (Index tap = 0; tap < phases; ++tap) {
    const Index reached = tap * window.dilation - window.before;  // by this tap of the first window
    const Index row = (reached % stride + stride) % stride;
    if (row >= shape[1]) continue;
    Window back(ceil_div(window.kernel - tap, period), {.dilation = window.dilation / common});
    back.before = back.span - 1 + (reached - row) / stride;
    const Tensor<B> from = reversed.slice(0, (window.kernel - 1 - tap) % period, (back.kernel - 1) * period + 1);
    Axes steps = from.view().strides();
    steps[from.shape().slot(0)] *= period;
    const View<S> rows(dx.view.data() + row * shape[2],
                       {shape[0], ceil_div(shape[1] - row, stride), 1, 1, reversed.shape()[2], width},
                       {shape[1] * shape[2], stride * shape[2], 0, 0, width, 1});
    correlate<B, S>({rows, dx.write}, dy, back,
                    restrided(from, {from.view().data(), from.shape().with(0, back.kernel), steps}));
  }
}

/// From [batch, time, in] to [batch * windows, out].
template <class B, class S = typename B::Scalar>
Var<B> convolve_directly(const Var<B>& x, const Var<B>& weight, const Var<B>& bias, const Window& window,
                         Index groups) {
  const Index batch = x.shape()[0];
  const Index count = window.count(x.shape()[1]);
  const Index out = weight.shape()[0];
  const Index in = weight.shape()[1];
  const Index each = out / groups;
  const Tensor<B> rows = x.value().contiguous();
  // Each reordering of the filters, or of their gradient, swaps two long axes, which a blocked transpose does fast.
  const Tensor<B> filters =
      weight.value().reshape({out, in * window.kernel}).transposed().reshape({in, window.kernel, groups, each});
  const auto y = Tensor<B>::empty({batch * count, out});
  correlate<B, S>({{to_write(y).data(), {batch, count, 1, 1, groups, each}}}, rows, window, filters.transposed(0, 1),
                  bias.defined() ? bias.value().reshape({groups, each}) : Tensor<B>());

  Recorder recorder(x, weight, bias);
  note_factors(recorder, x, weight);
  return recorder.result("conv1d", y, [=](const Tensor<B>& dy) {
    if (bias.tracked()) gradient_of(bias)->add(dy);
    if (x.tracked()) {
      transposed_convolution(*gradient_of(x), dy.reshape({batch, count, out}), window,
                             filters.permuted({1, 3, 2, 0}).flipped(0).contiguous());
    }
    if (!weight.tracked()) return;
    const auto sums = Tensor<B>::zeros({in, window.kernel, 1, 1, groups, each});
    for_each_stretch(rows, window, dy.size() > 0 ? count : 0, groups, [&](Index first, const Tensor<B>& windows) {
      sum_products<B, S>({to_write(sums), Write::add}, windows.permuted({3, 2, 0, 1, 4, 5}),
                         dy.reshape({batch, count, groups, each}).slice(1, first, windows.shape()[1]));
    });
    gradient_of(weight)->absorb(sums.reshape({in * window.kernel, out}).transposed());
  });
}

}  // namespace maskattn::detail
