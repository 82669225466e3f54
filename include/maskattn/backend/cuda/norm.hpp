// Layer and RMS normalisation, forward and backward, with a warp for each row.
#pragma once

#include "maskattn/backend/cuda/statement.hpp"

namespace maskattn::detail::gpu {

template <class S>
struct NormKernel : KernelByWarp {
  MatrixView<S> y;
  NormArguments<S> call;

  MASKATTN_DEVICE void operator()() const {
    const Index row = item();
    if (row >= y.rows) return;
    const S* x = call.x.row(row);
    const S inverse_cols = 1 / static_cast<S>(y.cols);
    S total = 0;
    for (Index c = lane_index(); c < y.cols; c += warp_size) total += x[c];
    const S mean = call.bias != nullptr ? warp_reduce(total, Sum{}) * inverse_cols : 0;
    S squares = 0;
    for (Index c = lane_index(); c < y.cols; c += warp_size) squares += (x[c] - mean) * (x[c] - mean);
    const S inverse = 1 / std::sqrt(warp_reduce(squares, Sum{}) * inverse_cols + call.epsilon);

    for (Index c = lane_index(); c < y.cols; c += warp_size)
      y(row, c) = (x[c] - mean) * inverse * call.gain[c] + (call.bias != nullptr ? call.bias[c] : 0);
    if (lane_index() < 2) call.statistics[2 * row + lane_index()] = lane_index() == 0 ? mean : inverse;
  }
};

/// With u the normalised row and g = dy * gain: dx = (g - mean(g) - u mean(g u)) / deviation.
/// An RMS norm has no mean(g).
template <class S>
struct NormAdjointKernel : KernelByWarp {
  NormArguments<S> call;
  NormGradients<S> d;

  MASKATTN_DEVICE void operator()() const {
    const Index row = item();
    if (row >= call.x.rows) return;
    const Index cols = call.x.cols;
    const S mean = call.statistics[2 * row];
    const S inverse = call.statistics[2 * row + 1];
    const auto u = [&](Index c) { return (call.x(row, c) - mean) * inverse; };
    const auto g = [&](Index c) { return d.y(row, c) * call.gain[c]; };
    S sum_g = 0;
    S sum_gu = 0;
    for (Index c = lane_index(); c < cols; c += warp_size) {
      sum_g += g(c);
      sum_gu += g(c) * u(c);
    }
    const S mean_g = call.bias != nullptr ? warp_reduce(sum_g, Sum{}) / static_cast<S>(cols) : 0;
    const S mean_gu = warp_reduce(sum_gu, Sum{}) / static_cast<S>(cols);
    S* dx = d.x.view.data() + row * cols;
    for (Index c = lane_index(); c < cols; c += warp_size) {
      dx[c] = (g(c) - mean_g - u(c) * mean_gu) * inverse + (d.x.write == Write::add ? dx[c] : 0);
    }
  }
};

template <class S>
void layer_norm(MatrixView<S> y, const NormArguments<S>& call) {
  launch("a layer norm", KernelByWarp::blocks_for(y.rows), NormKernel<S>{{}, y, call});
}

template <class S>
void layer_norm_backward(const NormArguments<S>& call, const NormGradients<S>& d) {
  const Shape shape{call.x.rows, call.x.cols};
  const auto values = [](MatrixView<const S> m) {
    return Values{{m.data, {m.rows, m.cols}, {m.row_stride, m.col_stride}}};
  };
  const auto statistic = [&](Index which) { return values({call.statistics + which, shape.rows(), 1, 2}); };
  const auto sums = [&](S* to) { return Output<S>{{to, {shape.cols()}}, Write::add}; };
  if (d.gain != nullptr) {
    const auto u = node<op::Multiply>(node<op::Subtract>(values(call.x), statistic(0)), statistic(1));
    evaluate(sums(d.gain), shape, node<op::Multiply>(values(d.y), u));
  }
  if (d.bias != nullptr) evaluate(sums(d.bias), shape, values(d.y));
  if (d.x.wanted())
    launch("a layer norm's adjoint", KernelByWarp::blocks_for(shape.rows()), NormAdjointKernel<S>{{}, call, d});
}

}  // namespace maskattn::detail::gpu
