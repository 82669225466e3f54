// Bounds of a mask's tensor over a long range of keys, without reading the range. Finding the visible tiles of a long
// sequence then takes logarithmic time for each tile of queries.
#pragma once

#include <algorithm>

#include "maskattn/backend/isa.hpp"
#include "maskattn/core/pool.hpp"
#include "maskattn/mask/operands.hpp"

namespace maskattn::detail {

inline namespace MASKATTN_ISA {

/// A `per_key` or `per_offset` leaf, with a segment tree of the extremes of each block of its rows.
template <class Leaf>
class WithRangeTree : public Leaf {
 public:
  /// Sequences of at most `longest` keys may be short enough to read directly, and then get no tree.
  WithRangeTree(const Leaf& leaf, Index longest) : Leaf(leaf) {
    const FourAxes sizes = last_four(leaf.values.shape().padded());
    if (std::min(longest, sizes[2]) <= Region{}.most_read) return;
    blocks_ = ceil_div(sizes[2], block);
    nodes_.resize(2 * blocks_ * sizes[3]);
    for (Index column = 0; column < sizes[3]; ++column) {
      Interval* tree = &nodes_[2 * blocks_ * column];
      for (Index i = 0; i < blocks_; ++i) {
        const Index last = std::min((i + 1) * block, sizes[2]) - 1;
        tree[blocks_ + i] = extremes(leaf.values, {0, 0, i * block, column}, {0, 0, last, column}, block);
      }
      for (Index i = blocks_ - 1; i > 0; --i) tree[i] = hull(tree[2 * i], tree[2 * i + 1]);
    }
  }

  /// A long range is widened to whole blocks.
  Interval bounds(const Region& region) const {
    if (nodes_.empty() || region.keys <= 4 * block) return Leaf::bounds(region);
    const Index a = this->locate(region.at(0, region.keys - 1))[2] / block;
    const Index b = this->locate(region.at(region.queries - 1, 0))[2] / block;
    const Index column = this->values.shape().cols() == 1 ? 0 : region.first.head;
    const Interval* tree = &nodes_[2 * blocks_ * column];
    Interval all = tree[blocks_ + a];
    for (Index low = blocks_ + std::min(a, b), end = blocks_ + std::max(a, b) + 1; low < end; low /= 2, end /= 2) {
      if (low % 2 == 1) all = hull(all, tree[low++]);
      if (end % 2 == 1) all = hull(all, tree[--end]);
    }
    return Leaf::kind.predicate && !all.known() ? Interval{0, 1} : all;
  }

 private:
  static constexpr Index block = 64;

  Index blocks_ = 0;
  PoolVector<Interval> nodes_;  ///< A tree for each column. Node i covers nodes 2i and 2i + 1; the blocks come last.
};

/// The mask for finding tiles. It has the same bounds, except that they are also known over long ranges.
template <class M>
auto with_range_trees(const M& mask, Index longest) {
  return map_leaves(mask, [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (ReadsTensor<Leaf> && (Leaf::varies == Varies::by_key || Leaf::varies == Varies::by_offset)) {
      return WithRangeTree<Leaf>(leaf, longest);
    } else {
      return leaf;
    }
  });
}

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail
