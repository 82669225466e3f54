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

/// The score plus the mask's bias, or minus infinity where the key is hidden. Such a key must stay out of the maximum,
/// or a large score of its own would flush the visible ones to zero. A negative mask has no meaning, and gives NaN.
template <class M, class At, class L>
MASKATTN_INLINE L masked_score(const M& mask, const At& at, L score) {
  const L hidden = hidden_score<L>();
  auto scale = Parts<M>::scale(mask, at);
  score = score + scale.bias;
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

template <class L>
struct WeightAndGradient {
  L weight;  ///< Before dropout.
  L d_score;
};

/// Recomputes a weight from its row's saved softmax statistics, as FlashAttention does, and adds to the gradients of
/// the mask's leaves. `centred_d_weight` is the weight's gradient minus dy . y. Without `Guarded`, no pair is masked.
template <bool Guarded, class M, class At, class L>
MASKATTN_INLINE WeightAndGradient<L> masked_softmax_backward(M& mask, At at, L score, L shift, L inverse_mass,
                                                             L centred_d_weight) {
  using Mask = Parts<M>;
  auto scale = Mask::scale(mask, at);
  const L factor = Mask::factor(mask, at);
  const L log_weight = score + scale.bias - shift;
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
  return {weight, d_score};
}

}  // namespace maskattn::detail
