// The score as a leaf of a formula, and the masks that replace it with a function of itself.
#pragma once

#include <cmath>
#include <utility>

#include "maskattn/mask/static.hpp"

namespace maskattn {

/// The type of `mask::score`. It reads no tensor: the kernel hands it the score, and takes its gradient back.
/// Use `auto` for it: it is outside `detail` only so that argument-dependent lookup finds the operators.
struct ScoreLeaf {
  static constexpr const char* name = "mask::score";
  static constexpr detail::Kind kind{.domain = detail::Domain::mask, .differentiable = true};
  static constexpr detail::Varies varies = detail::Varies::by_pair;
  static constexpr bool from_kernel = true;

  template <class At>
  MASKATTN_INLINE typename At::Lane load(const At& at) const {
    return at.score;
  }

  template <class At>
  MASKATTN_INLINE void accumulate(const At& at, typename At::Lane g) const {
    if constexpr (requires { at.visible; }) g = select(at.visible, g, typename At::Lane(0));
    *at.d_score = *at.d_score + g;
  }

  MASKATTN_HOST_DEVICE detail::Interval bounds(const detail::Region& region) const {
    return {-region.largest_score, region.largest_score};
  }
};

namespace detail {

template <class E>
constexpr bool reads_score() {
  return sum_over_nodes<E>([]<class Node>(std::type_identity<Node>) { return std::same_as<Node, ScoreLeaf>; }) > 0;
}

/// A kernel's place `At`, with the score there.
template <class At>
struct WithScore : At {
  typename At::Lane score;
  typename At::Lane* d_score = nullptr;  ///< Backward only: where the leaves add up the score's gradient.

  MASKATTN_INLINE WithScore hiding(auto hidden) const { return {At::hiding(hidden), score, d_score}; }
};

/// The place at which to evaluate the mask `M`. One that does not read the score pays nothing for it.
template <class M, class At, class L>
MASKATTN_INLINE auto with_score(const At& at, [[maybe_unused]] L score, [[maybe_unused]] L* d_score = nullptr) {
  if constexpr (reads_score<M>()) {
    return WithScore<At>{at, score, d_score};
  } else {
    return at;
  }
}

namespace op {

/// exp(f - score). As a factor of the whole mask, kernels compute f alone, and put it in the score's place.
struct Rescore : Exp {};

}  // namespace op
}  // namespace detail

namespace mask {

/// q . k times the scale, before any mask has changed it. Gradients pass through it to q and k.
inline constexpr ScoreLeaf score;

/// Puts the formula `f` in the score's place, as FlexAttention's `score_mod` does. Other masks add their biases to it.
template <detail::Operand F>
constexpr auto rescore(F f) {
  return detail::node<detail::op::Rescore>(std::move(f) - score);
}

/// Soft-capping, as in Gemma 2: the score becomes cap tanh(score / cap), which lies between -cap and cap.
constexpr auto softcap(double cap) {
  const bool in_range = cap >= 1e-30 && cap <= 1e30;
  if (!in_range) detail::fail("mask::softcap: the cap is ", cap, ", but must be from 1e-30 to 1e30");
  return rescore(cap * tanh(score * (1 / cap)));
}

}  // namespace mask
}  // namespace maskattn
