// The masked softmax for one (query, key) pair, forward and backward, shared by all backends.
#pragma once

#include <limits>

#include "maskattn/mask/parts.hpp"

namespace maskattn::detail {

/// The score of a hidden key.
template <class L>
MASKATTN_INLINE L hidden_score() {
  return splat<L>(-Interval::infinity);
}

/// The row maximum to subtract before exp, or 0 while a query has seen no key, which avoids inf - inf.
template <class L>
MASKATTN_INLINE L finite_shift(L peak) {
  return select(peak == hidden_score<L>(), L(0), peak);
}

/// The score plus the mask's bias. Where that replaces the score, one that is not finite still gives NaN.
template <class M, class L>
MASKATTN_INLINE L biased(L score, L bias) {
  return Parts<M>::replaces_score ? score * L(0) + bias : score + bias;
}

/// That for a pair which is known to be visible.
template <class M, class At, class L>
MASKATTN_INLINE L visible_score(const M& mask, const At& at, L score) {
  return biased<M>(score, Parts<M>::scale(mask, with_score<M>(at, score)).bias);
}

/// That, or minus infinity where the key is hidden. Such a key must stay out of the maximum, or a large score of its
/// own would flush the visible ones to zero. A negative mask has no meaning, and gives NaN.
template <class M, class At, class L>
MASKATTN_INLINE L masked_score(const M& mask, const At& place, L score) {
  const auto at = with_score<M>(place, score);
  const L hidden = hidden_score<L>();
  auto scale = Parts<M>::scale(mask, at);
  score = biased<M>(score, scale.bias);
  if constexpr (Parts<M>::has_sign) {
    const L not_a_number = splat<L>(std::numeric_limits<double>::quiet_NaN());
    score = select(scale.sign == L(0), hidden, select(scale.sign == L(1), score, not_a_number));
  }
  if constexpr (Parts<M>::bias_may_be_infinite) score = select(scale.bias == hidden, hidden, score);
  if constexpr (Parts<M>::has_predicate) score = select(Parts<M>::keep(mask, at) == L(0), hidden, score);
  return score;
}

/// The mask's factor times exp(shifted). A hidden key gives zero even if its factor is NaN.
template <class M, class At, class L>
MASKATTN_INLINE L masked_weight(const M& mask, const At& at, L shifted) {
  return select(shifted == hidden_score<L>(), L(0), exp(shifted) * Parts<M>::factor(mask, at));
}

/// How a row of the online softmax ends.
template <class L>
struct RowScale {
  L shift;  ///< With the next, what the backward pass needs: a weight is exp(score - shift) * inverse_mass.
  L inverse_mass;
  L of_sums;  ///< The factor for what has been summed relative to the row's peak.
};

/// What the weights of a query are divided by: their sum, with a sink's weight if there is one, or nothing.
template <class S>
struct Denominator {
  const S* sinks = nullptr;  ///< The logarithm of each head's.
  Index sink_stride = 0;
  bool divides = true;

  /// `mass` is the sum of a row's weights, relative to its `peak`. A query that saw no key gets zeros.
  template <class L>
  MASKATTN_INLINE RowScale<L> finish(Index head, L peak, L mass) const {
    L shift = finite_shift(peak);
    if (!divides) return {shift, exp(shift), exp(shift)};
    L rescale(1);
    if (sinks != nullptr) {
      const L sink(sinks[head * sink_stride]);
      shift = finite_shift(select(peak < sink, sink, peak));
      rescale = exp(peak - shift);
      mass = mass * rescale + exp(sink - shift);
    }
    const L inverse = select(mass == L(0), L(0), L(1) / mass);
    return {shift, inverse, inverse * rescale};
  }
};

template <class L>
struct WeightAndGradient {
  L weight;  ///< Before dropout.
  L d_score;
};

/// Recomputes a weight from its row's saved softmax statistics, as FlashAttention does, and adds to the gradients of
/// the mask's leaves. `centred_d_weight` is the weight's gradient minus dy . y. Without `Guarded`, no pair is masked.
template <bool Guarded, class M, class At, class L>
MASKATTN_INLINE WeightAndGradient<L> masked_softmax_backward(M& mask, const At& place, L score, L shift, L inverse_mass,
                                                             L centred_d_weight) {
  using Mask = Parts<M>;
  L through_leaves(0);
  auto at = with_score<M>(place, score, &through_leaves);
  auto scale = Mask::scale(mask, at);
  const L factor = Mask::factor(mask, at);
  const L log_weight = biased<M>(score, scale.bias) - shift;
  L weight = exp(log_weight) * inverse_mass * factor;
  L d_score = weight * centred_d_weight;
  if constexpr (Guarded) {
    if constexpr (Mask::has_predicate) at = at.hiding(Mask::keep(mask, at) == L(0));
    if constexpr (Mask::bias_may_be_infinite) at = at.hiding(scale.bias == hidden_score<L>());
    // A zero that is learned has no weight, but it does have a gradient.
    const auto weighted = Mask::has_sign ? at.hiding(scale.sign == L(0)).visible : at.visible;
    weight = select(weighted, weight, L(0));
    d_score = select(weighted, d_score, L(0));
  }
  Mask::backward(mask, at, FactorGradient<L>{d_score, inverse_mass * factor * centred_d_weight, log_weight});
  if constexpr (reads_score<M>()) d_score = Mask::replaces_score ? through_leaves : d_score + through_leaves;
  return {weight, d_score};
}

}  // namespace maskattn::detail
