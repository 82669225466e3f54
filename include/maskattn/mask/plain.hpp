// Reference evaluation of a bound mask: one site at a time, in double precision, exactly as the formula is written.
#pragma once

#include <algorithm>
#include <cmath>

#include "maskattn/expr/functions.hpp"
#include "maskattn/mask/site.hpp"

namespace maskattn::detail {

struct AtSite {
  using Lane = ScalarLane<double>;
  Site site;
};

template <class Leaf>
struct PlainLeaf {
  static constexpr Kind kind = Leaf::kind;
  const Leaf& leaf;

  template <class At>
  MASKATTN_INLINE typename At::Lane load(const At& at) const {
    return static_cast<typename At::Lane::Scalar>(leaf.value(at.site));
  }
  MASKATTN_INLINE void accumulate(const AtSite& at, AtSite::Lane g) const {
    if (leaf.wants_gradient()) leaf.add_gradient(at.site, g.number);
  }
};

/// Wraps a mask so that `trace` and `sweep` can evaluate it at one site. The result refers to `mask`.
template <class M>
MASKATTN_INLINE auto plain(const M& mask) {
  return map_leaves(mask, []<class Leaf>(const Leaf& leaf) { return PlainLeaf<Leaf>{leaf}; });
}

template <class M>
MASKATTN_INLINE double value_at(const M& mask, const Site& site) {
  return trace(plain(mask), AtSite{site}).value.number;
}

/// M = exp(exponent) * rest, so that a row whose whole mask would underflow still has weights. This shares no code with
/// `Parts`, because tests compare the two.
struct InLogSpace {
  double exponent = 0;
  double rest = 1;
};

template <class M, class Op>
concept Applies = std::same_as<typename M::Operation, Op>;

template <class M>
InLogSpace in_log_space(const M& mask, const Site& site) {
  if constexpr (Applies<M, op::Multiply>) {
    const InLogSpace a = in_log_space(mask.a, site);
    const InLogSpace b = in_log_space(mask.b, site);
    return {a.exponent + b.exponent, a.rest * b.rest};
  } else if constexpr (Applies<M, op::Exp>) {
    return {.exponent = value_at(mask.a, site)};
  } else if constexpr (Applies<M, op::Sigmoid>) {
    const double z = value_at(mask.a, site);
    return {.exponent = std::min(z, 0.0) - std::log1p(std::exp(-std::abs(z)))};
  } else {
    return {.rest = value_at(mask, site)};
  }
}

/// Adds to the gradients of the mask's tensors. `g` is the gradient of `rest`.
template <class M>
void sweep_in_log_space(const M& mask, const Site& site, double g) {
  const auto sweep_plainly = [&](const auto& e, double seed) {
    auto tree = plain(e);
    sweep(tree, AtSite{site}, trace(tree, AtSite{site}), seed);
  };
  if constexpr (!M::kind.differentiable) {
    return;
  } else if constexpr (Applies<M, op::Multiply>) {
    sweep_in_log_space(mask.a, site, g * in_log_space(mask.b, site).rest);
    sweep_in_log_space(mask.b, site, g * in_log_space(mask.a, site).rest);
  } else if constexpr (Applies<M, op::Exp>) {
    sweep_plainly(mask.a, g);
  } else if constexpr (Applies<M, op::Sigmoid>) {
    sweep_plainly(mask.a, g / (1 + std::exp(value_at(mask.a, site))));
  } else {
    sweep_plainly(mask, g);
  }
}

}  // namespace maskattn::detail
