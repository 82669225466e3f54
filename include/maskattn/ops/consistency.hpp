// The consistency of two dropout passes over one batch (R-Drop, Liang et al. 2021).
#pragma once

#include <concepts>
#include <span>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/ops/concatenate.hpp"
#include "maskattn/ops/reductions.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn {

/// Calls `pass` twice, with independent dropout, and interleaves the rows as `LossOptions::consistency` needs them.
template <Backend B, std::invocable<const Context<B>&> Pass>
Var<B> two_passes(const Context<B>& context, const Pass& pass) {
  Context<B> other = context;
  if (context.dropout) other.dropout = context.dropout->fold("second pass");
  const Var<B> both = concatenate<B>({Var<B>(pass(context)), Var<B>(pass(other))}, -1);
  return reshape(both, {2 * both.rows(), both.cols() / 2});
}

namespace detail {

/// With p and q the softmax of the logits z and w, KL(p, q) + KL(q, p) is the sum of (p - q)(z - w). The cross-entropy
/// leaves p - t and q - t in place of the logits, for the smoothed target t. So this needs no exponential of its own.
template <Backend B>
class Divergence {
 public:
  /// From the logits. A token that both rule out with -infinity has no gap.
  Divergence(const Tensor<B>& z, const Tensor<B>& w) : gap_(node<op::Keep>(z != w, z - w)) {}

  /// Each row's divergence, as a column, once they are the cross-entropies' gradients.
  Tensor<B> value(const Tensor<B>& dz, const Tensor<B>& dw) {
    difference_ = Tensor<B>(dz - dw);
    value_ = sum(difference_ * gap_, -1).value();
    return value_;
  }

  /// After `value`, makes them the gradients of half the two cross-entropies plus `weight` times the divergence.
  void differentiate(Tensor<B> dz, Tensor<B> dw, std::span<const Token> targets, double smoothing,
                     double weight) const {
    const auto tokens = Tensor<B>::generate({1, dz.cols()}, [](Index token) { return token; });
    const auto wanted = Tensor<B>::generate({dz.rows(), 1}, [&](Index row) { return targets[row]; });
    const auto t = (tokens == wanted) * (1 - smoothing) + smoothing / static_cast<double>(dz.cols());
    const auto update = [&](Tensor<B>& d, const Tensor<B>& mean_gap, double signed_weight) {
      d.assign(d * 0.5 + signed_weight * (difference_ + (d + t) * (gap_ - mean_gap)));
    };
    const Tensor<B> under_p = sum((dz + t) * gap_, -1).value();
    update(dz, under_p, weight);
    update(dw, under_p - value_, -weight);
  }

 private:
  Tensor<B> gap_;
  Tensor<B> difference_;
  Tensor<B> value_;
};

}  // namespace detail
}  // namespace maskattn
