// Reference evaluation of a bound mask: one site at a time, in double precision, exactly as the formula is written.
#pragma once

#include <algorithm>
#include <cmath>

#include "maskattn/mask/evaluation.hpp"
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
  return number_of(plain(mask), AtSite{site}).number;
}

}  // namespace maskattn::detail
