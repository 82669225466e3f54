// Layer and RMS normalisation, forward and backward.
#pragma once

#include <algorithm>
#include <cmath>

#include "maskattn/backend/cpu/prefetcher.hpp"
#include "maskattn/backend/cpu/rows.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Rows from `begin` up to `end`.
template <class S>
MASKATTN_FLATTEN void normalize_band(MatrixView<S> y, const NormArguments<S>& call, Index begin, Index end) {
  using L = Lanes<S>;
  const auto [input, gain, bias, epsilon, statistics] = call;
  const Index cols = input.cols;
  const S inverse_cols = 1 / static_cast<S>(cols);
  // Compute all rows' statistics first: their long dependency chains overlap only if no store waits for them.
  for (Index row = begin; row < end; ++row) {
    const S* x = input.row(row);
    L total(0);
    for_each_packet<S>(cols, [&](Index c, Index n) { total = total + load_ahead(x + c, n); });
    const S mean = bias != nullptr ? total.sum() * inverse_cols : 0;
    L squares(0);
    for_each_packet<S>(cols, [&](Index c, Index n) {
      const L centred = only_first(n, L::load(x + c, n) - L(mean));
      squares = mul_add(centred, centred, squares);
    });
    statistics[2 * row] = mean;
    statistics[2 * row + 1] = 1 / std::sqrt(squares.sum() * inverse_cols + epsilon);
  }
  for (Index row = begin; row < end; ++row) {
    const L mean(statistics[2 * row]);
    const L inverse(statistics[2 * row + 1]);
    for_each_packet<S>(cols, [&, x = input.row(row), to = y.row(row), g = gain, b = bias](Index c, Index n) {
      const L shift = b != nullptr ? L::load(b + c, n) : L(0);
      mul_add((L::load(x + c, n) - mean) * inverse, L::load(g + c, n), shift).store(to + c, n);
    });
  }
}

template <class S>
void normalize_rows(MatrixView<S> y, const NormArguments<S>& call) {
  const Index band = ceil_div(4096, std::max(y.cols, Lanes<S>::width));  // which the first-level cache holds
  parallel_for(ceil_div(y.rows, band), 3 * band * y.cols * element_cost,
               [&](Index i) { normalize_band(y, call, i * band, std::min(y.rows, (i + 1) * band)); });
}

/// With u the normalised row and g = dy * gain: dx = (g - mean(g) - u mean(g u)) / deviation.
/// An RMS norm has no mean(g).
template <class S>
MASKATTN_FLATTEN void normalize_row_backward(const NormArguments<S>& call, const NormGradients<S>& gradients, Index row,
                                             S* d_gain, S* d_bias) {
  using L = Lanes<S>;
  const Index cols = call.x.cols;
  const S* x = call.x.row(row);
  const S* dy = gradients.y.row(row);
  const S* gain = call.gain;
  const L mean(call.statistics[2 * row]);
  const L inverse(call.statistics[2 * row + 1]);

  L sum_g(0);
  L sum_gu(0);
  for_each_packet<S>(cols, [&](Index c, Index n) {
    const L d = load_ahead(dy + c, n);
    const L u = (load_ahead(x + c, n) - mean) * inverse;
    const L g = d * L::load(gain + c, n);
    sum_g = sum_g + g;
    sum_gu = mul_add(g, u, sum_gu);
    mul_add(d, u, L::load(d_gain + c, n)).store(d_gain + c, n);
    (d + L::load(d_bias + c, n)).store(d_bias + c, n);
  });
  if (!gradients.x.wanted()) return;

  const L mean_g(call.bias != nullptr ? sum_g.sum() / static_cast<S>(cols) : 0);
  const L mean_gu(sum_gu.sum() / static_cast<S>(cols));
  const bool adds = gradients.x.write == Write::add;
  S* dx = gradients.x.view.data() + row * cols;
  for_each_packet<S>(cols, [&](Index c, Index n) {
    const L u = (L::load(x + c, n) - mean) * inverse;
    const L d = (L::load(dy + c, n) * L::load(gain + c, n) - mean_g - u * mean_gu) * inverse;
    (adds ? d + L::load(dx + c, n) : d).store(dx + c, n);
  });
}

template <class S>
void normalize_rows_backward(const NormArguments<S>& call, const NormGradients<S>& gradients) {
  // Each block of rows sums the gain's and bias's gradients by itself. The blocks are then added in order.
  constexpr Index block_rows = 128;
  const Index cols = call.x.cols;
  const Index blocks = ceil_div(call.x.rows, block_rows);
  PoolVector<S> sums(blocks * 2 * cols);
  parallel_for(blocks, 3 * block_rows * cols * element_cost, [&](Index block) {
    S* own = sums.data() + block * 2 * cols;
    for (Index row = block * block_rows; row < std::min((block + 1) * block_rows, call.x.rows); ++row) {
      normalize_row_backward(call, gradients, row, own, own + cols);
    }
  });
  for (Index block = 0; block < blocks; ++block) {
    if (gradients.gain != nullptr) add_row<S>(gradients.gain, sums.data() + 2 * block * cols, 1, cols);
    if (gradients.bias != nullptr) add_row<S>(gradients.bias, sums.data() + (2 * block + 1) * cols, 1, cols);
  }
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
