// A bound mask at one site at a time, in double precision: the formula as it is written.
#pragma once

#include "maskattn/expr/node.hpp"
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

  MASKATTN_INLINE AtSite::Lane load(const AtSite& at) const { return static_cast<double>(leaf.value(at.site)); }
  MASKATTN_INLINE void accumulate(const AtSite& at, AtSite::Lane g) const {
    if (leaf.wants_gradient()) leaf.add_gradient(at.site, g.number);
  }
};

/// A tree that `trace` and `sweep` take with an `AtSite`. It refers to `mask`.
template <class M>
MASKATTN_INLINE auto plain(const M& mask) {
  return map_leaves(mask, []<class Leaf>(const Leaf& leaf) { return PlainLeaf<Leaf>{leaf}; });
}

template <class M>
MASKATTN_INLINE double value_at(const M& mask, const Site& site) {
  return trace(plain(mask), AtSite{site}).value.number;
}

}  // namespace maskattn::detail
