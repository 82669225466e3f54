// A segment tree of intervals, in memory that someone else owns. It gives the hull of any range in logarithmic time.
#pragma once

#include <span>

#include "maskattn/core/shape.hpp"
#include "maskattn/expr/interval.hpp"

namespace maskattn::detail {

/// Fills twice as many nodes as there are leaves. Node i covers nodes 2i and 2i + 1, and the leaves come last.
template <class Leaf>
void build_tree(std::span<Interval> nodes, const Leaf& leaf) {
  const Index leaves = std::ssize(nodes) / 2;
  for (Index i = 0; i < leaves; ++i) nodes[leaves + i] = leaf(i);
  for (Index i = leaves - 1; i > 0; --i) nodes[i] = hull(nodes[2 * i], nodes[2 * i + 1]);
}

/// Of the leaves from `first` up to `end`, which is beyond it.
inline Interval hull_of_leaves(std::span<const Interval> nodes, Index first, Index end) {
  const Index leaves = std::ssize(nodes) / 2;
  Interval all = nodes[leaves + first];
  for (first += leaves, end += leaves; first < end; first /= 2, end /= 2) {
    if (first % 2 == 1) all = hull(all, nodes[first++]);
    if (end % 2 == 1) all = hull(all, nodes[--end]);
  }
  return all;
}

}  // namespace maskattn::detail
