// Bounds of a mask's tensor over a long range of keys, without reading the range. Finding the visible tiles of a long
// sequence then takes logarithmic time for each tile of queries.
#pragma once

#include <algorithm>
#include <span>

#include "maskattn/backend/cpu/interval_tree.hpp"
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
    if (std::min(longest, sizes[2]) <= 16 * block) return;
    blocks_ = sizes[2] / block;
    nodes_.resize(2 * blocks_ * sizes[3]);
    for (Index column = 0; column < sizes[3]; ++column) {
      build_tree(std::span(nodes_).subspan(2 * blocks_ * column, 2 * blocks_),
                 [&](Index i) { return of_rows(i * block, (i + 1) * block, column); });
    }
  }

  /// The ragged ends of a range are read directly. So the bounds are exact, and do not depend on the rest of the batch.
  Interval bounds(const Region& region) const {
    if (nodes_.empty() || region.keys <= 4 * block) return Leaf::bounds(region);
    const Index a = this->locate(region.at(0, region.keys - 1))[2];
    const Index b = this->locate(region.at(region.queries - 1, 0))[2];
    const Index begin = std::min(a, b);
    const Index end = std::max(a, b) + 1;
    if (end - begin <= 4 * block) return Leaf::bounds(region);
    const Index column = this->values.shape().cols() == 1 ? 0 : region.first.head;
    Interval all = hull_of_leaves(std::span(nodes_).subspan(2 * blocks_ * column, 2 * blocks_), ceil_div(begin, block),
                                  end / block);
    if (begin % block != 0) all = hull(all, of_rows(begin, round_up(begin, block), column));
    if (end % block != 0) all = hull(all, of_rows(end - end % block, end, column));
    return Leaf::kind.predicate && !all.known() ? Interval{0, 1} : all;
  }

 private:
  static constexpr Index block = 64;

  Interval of_rows(Index begin, Index end, Index column) const {
    return extremes(this->values, {0, 0, begin, column}, {0, 0, end - 1, column}, block);
  }

  Index blocks_ = 0;
  PoolVector<Interval> nodes_;  ///< A tree for each column.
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
