// The mask leaf `lookup`, and the traversals of a mask's tensors, which must descend into its index.
#pragma once

#include <algorithm>
#include <limits>
#include <utility>

#include "maskattn/mask/operands.hpp"
#include "maskattn/mask/plain.hpp"
#include "maskattn/mask/positions.hpp"

namespace maskattn {
namespace detail {

/// To a kernel this is one leaf, so an index that depends only on the offset is computed once for each diagonal.
template <class Table, class Row>
struct Lookup {
  static constexpr Kind kind{.domain = Domain::mask, .differentiable = Table::kind.differentiable, .whole = true};
  static constexpr Varies varies = varies_of<Row>();

  Table table;
  Row index;

  MASKATTN_INLINE auto value(const Site& site) const {
    const double row = value_at(index, site);
    using S = std::remove_cvref_t<decltype(*table.values.data())>;
    return row >= 0 ? table.values[locate(row, site)] : std::numeric_limits<S>::quiet_NaN();
  }

  MASKATTN_INLINE bool wants_gradient() const { return table.wants_gradient(); }

  /// Null where the index is negative.
  MASKATTN_INLINE auto* gradient_at(const Site& site) const {
    const double row = value_at(index, site);
    return row >= 0 ? &table.gradient[locate(row, site)] : nullptr;
  }

  MASKATTN_INLINE void add_gradient(const Site& site, auto g) const {
    if (auto* element = gradient_at(site)) *element += g;
  }

  MASKATTN_HOST_DEVICE Interval bounds(const Region& region) const {
    const Interval rows = detail::bounds(index, region);
    if (!rows.known() || rows.low < 0) return {};
    return extremes(table.values, locate(rows.low, region.first), locate(rows.high, region.first), region.most_read);
  }

  MASKATTN_INLINE FourAxes locate(double row, const Site& site) const {
    const auto last = static_cast<double>(table.values.shape().padded()[row_slot] - 1);
    return {0, 0, static_cast<Index>(std::min(row, last)), site.head};
  }
};

template <class Leaf>
concept LooksUp = requires(Leaf leaf) { leaf.table; };

/// Calls `visit(leaf)` for every leaf that reads a tensor, from left to right.
template <class M, class Visit>
void for_each_operand(M& mask, const Visit& visit) {
  for_each_leaf(mask, [&]<class Leaf>(Leaf& leaf) {
    if constexpr (LooksUp<Leaf>) {
      visit(leaf.table);
      for_each_operand(leaf.index, visit);
    } else if constexpr (ReadsTensor<Leaf>) {
      visit(leaf);
    }
  });
}

/// The same mask with `f(leaf)` for each of those.
template <class M, class F>
auto map_operands(const M& mask, const F& f) {
  return map_leaves(mask, [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (LooksUp<Leaf>) {
      return Lookup<decltype(f(leaf.table)), decltype(map_operands(leaf.index, f))>{f(leaf.table),
                                                                                    map_operands(leaf.index, f)};
    } else if constexpr (ReadsTensor<Leaf>) {
      return f(leaf);
    } else {
      return leaf;
    }
  });
}

}  // namespace detail

/// table[index] or table[index, h], where the index is a mask formula such as `per_pair(distances)`, rounded down.
/// An index past the end takes the last row, and a negative one gives NaN. Gradients reach the table only.
template <Expression A, Expression Row>
auto lookup(A table, Row index) {
  static_assert(Row::kind.domain == detail::Domain::mask,
                "the index of a lookup is a mask formula, such as per_pair(distances) or abs(pos::offset)");
  static_assert(!detail::reads_score<Row>(), "the index of a lookup cannot read mask::score");
  using Table = MaskOperand<detail::TableRows, A>;
  if constexpr (Row::kind.domain == detail::Domain::mask) {
    return detail::Lookup<Table, Row>{{std::move(table)}, std::move(index)};
  } else {
    return Table{std::move(table)};  // avoids further errors after the static_assert
  }
}

}  // namespace maskattn
