// What a mask does to the score of one pair in a softmax, forward and backward, for the lanes of any backend.
#pragma once

#include <limits>

#include "maskattn/mask/parts.hpp"

namespace maskattn::detail {

/// The score of a hidden key.
template <class L>
MASKATTN_INLINE L hidden_score() {
  return splat<L>(-Interval::infinity);
}

/// Subtracted from the scores before exp. It stays finite for a query that has seen no key yet.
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
  if constexpr (Parts<M>::may_vanish) {
    const L factor = Parts<M>::factor(mask, at);
    score = select(factor == L(0), hidden,
                   select(factor < L(0), splat<L>(std::numeric_limits<double>::quiet_NaN()), score));
  }
  if constexpr (Parts<M>::may_sink) score = select(bias == hidden, hidden, score);
  if constexpr (Parts<M>::has_predicate) score = select(Parts<M>::keep(mask, at) == L(0), hidden, score);
  return score;
}

/// The mask's factor times exp(shifted). A hidden key gives zero even if its factor is NaN.
template <class M, class At, class L>
MASKATTN_INLINE L masked_weight(const M& mask, const At& at, L shifted) {
  return select(shifted == hidden_score<L>(), L(0), exp(shifted) * Parts<M>::factor(mask, at));
}

template <class L>
struct WeighedPair {
  L weight;  ///< Before dropout.
  L d_score;
};

/// Computes a weight again from its query's saved statistics, and adds to the gradients of the mask's leaves. `surplus`
/// is the weight's gradient less dy . y. Without `Guarded` nothing is hidden, by the mask or by `at.visible`.
template <bool Guarded, class M, class At, class L>
MASKATTN_INLINE WeighedPair<L> weigh_backward(M& mask, At at, L score, L shift, L inverse_mass, L surplus) {
  using Mask = Parts<M>;
  const L factor = Mask::factor(mask, at);
  const L bias = Mask::bias(mask, at);
  L shifted = score + bias - shift;
  if constexpr (Guarded && Mask::may_vanish) {
    // A key with factor 0 stayed out of the maximum, and so may lie far above it. Its gradient must not overflow.
    const L ceiling(sizeof(typename L::Scalar) == sizeof(float) ? 60 : 600);
    shifted = select(factor == L(0), select(ceiling < shifted, ceiling, shifted), shifted);
  }
  const L share = exp(shifted) * inverse_mass;
  L weight = share * factor;
  L d_score = weight * surplus;
  if constexpr (Guarded) {
    if (Mask::has_predicate) at = at.hiding(Mask::keep(mask, at) == L(0));
    if (Mask::may_sink) at = at.hiding(bias == hidden_score<L>());
    const auto weighted = Mask::may_vanish ? at.hiding(factor == L(0)).visible : at.visible;
    weight = select(weighted, weight, L(0));
    d_score = select(weighted, d_score, L(0));
  }
  Mask::backward(mask, at, d_score, share * surplus);
  return {weight, d_score};
}

}  // namespace maskattn::detail
