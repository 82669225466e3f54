// The log-sum-exp from a kernel's statistics, and the gradient of a sink, which follows from that.
#pragma once

#include <limits>

#include "maskattn/attention/options.hpp"
#include "maskattn/autodiff/tensor.hpp"
#include "maskattn/expr/functions.hpp"
#include "maskattn/expr/logic.hpp"

namespace maskattn::detail {

/// The logarithm of each query's denominator, in the form of `AttentionSizes::per_query`. Minus infinity without a key.
template <Backend B>
Tensor<B> log_sum_exp(const AttentionSizes& sizes, const Tensor<B>& statistics) {
  const Tensor<B> shift = sizes.per_query(statistics.entry(0, 0));
  const Tensor<B> inverse_mass = sizes.per_query(statistics.entry(0, 1));
  return where(inverse_mass == 0, -std::numeric_limits<double>::infinity(), shift - log(inverse_mass));
}

/// What the backward pass of a call has at hand.
template <Backend B>
struct BackwardInputs {
  const AttentionSizes& sizes;
  const Tensor<B>& statistics;
  const Tensor<B>& y;
  const Tensor<B>& dy;
  const Tensor<B>& d_lse;  ///< [heads, queries], or undefined.
};

/// A sink is a key whose value is zero, so its score's gradient is its weight times (d_lse - dy . y). This adds that
/// up over the queries.
template <Backend B>
void add_sink_gradient(const Tensor<B>& gradient, const Tensor<B>& logits, const BackwardInputs<B>& in) {
  const Tensor<B> lse = log_sum_exp(in.sizes, in.statistics);
  const auto sum_into = [](const Output<typename B::Scalar>& out, const auto& terms) {
    B::template evaluate<Reduce::sum>(out, shape_of(terms), bind<B>(terms));
  };
  const auto by_head = [&](const Tensor<B>& x) { return x.reshape({lse.size(), in.sizes.value_width()}); };
  const Tensor<B> dy = by_head(in.dy);
  auto surplus = Tensor<B>::zeros(lse.shape());
  if (in.d_lse.defined()) surplus.assign(in.sizes.per_query(in.d_lse));
  // A query that the loss leaves out has no part in it, even if it holds NaN.
  sum_into({to_write(surplus.reshape({lse.size(), 1})), Write::add}, where(dy == 0, 0, -dy * by_head(in.y)));

  const Shape heads = in.sizes.along_heads(logits.size());
  const Tensor<B> sink = logits.reshape(heads);
  sum_into({to_write(gradient.reshape(heads)), Write::add},
           where(surplus == 0 || lse == -std::numeric_limits<double>::infinity(), 0, surplus * exp(sink - lse)));
}

}  // namespace maskattn::detail
