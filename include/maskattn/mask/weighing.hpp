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
  const L bias = Parts<M>::bias(mask, at);
  score = score + bias;
  if constexpr (Parts<M>::factor_may_be_zero) {
    const L factor = Parts<M>::factor(mask, at);
    score = select(factor == L(0), hidden,
                   select(factor < L(0), splat<L>(std::numeric_limits<double>::quiet_NaN()), score));
  }
  if constexpr (Parts<M>::bias_may_be_infinite) score = select(bias == hidden, hidden, score);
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
  const L factor = Mask::factor(mask, at);
  const L bias = Mask::bias(mask, at);
  L shifted = score + bias - shift;
  if constexpr (Guarded && Mask::factor_may_be_zero) {
    // A key with factor 0 stayed out of the maximum, and so may lie far above it. Its gradient must not overflow.
    const L ceiling(sizeof(typename L::Scalar) == sizeof(float) ? 60 : 600);
    shifted = select(factor == L(0), select(ceiling < shifted, ceiling, shifted), shifted);
  }
  const L unmasked_weight = exp(shifted) * inverse_mass;
  L weight = unmasked_weight * factor;
  L d_score = weight * centred_d_weight;
  if constexpr (Guarded) {
    if (Mask::has_predicate) at = at.hiding(Mask::keep(mask, at) == L(0));
    if (Mask::bias_may_be_infinite) at = at.hiding(bias == hidden_score<L>());
    const auto weighted = Mask::factor_may_be_zero ? at.hiding(factor == L(0)).visible : at.visible;
    weight = select(weighted, weight, L(0));
    d_score = select(weighted, d_score, L(0));
  }
  Mask::backward(mask, at, d_score, unmasked_weight * centred_d_weight);
  return {weight, d_score};
}

}  // namespace maskattn::detail
