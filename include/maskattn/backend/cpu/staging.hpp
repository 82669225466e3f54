// Copies a mask's leaves for one tile into local buffers, so that the softmax loop needs only loads and broadcasts.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/tile.hpp"
#include "maskattn/mask/lowering.hpp"
#include "maskattn/mask/tiles.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Queries and keys in a tile.
inline constexpr Index tile_size = 64;

/// A tile's row stride. A power of two would cause cache-set conflicts when a column is read.
inline constexpr Index tile_stride = tile_size + 16;

/// The vectorised axis: queries, so that the softmax needs no horizontal sum, or keys if there is only one query.
enum class LaneAxis { queries, keys };

/// A packet's place in a tile: its first query and key, counted from the tile's corner.
template <class S>
struct InTile {
  using Lane = Lanes<S>;
  Index query;
  Index key;
  typename Lane::Flags visible{};  ///< Backward only. A hidden lane's gradient may be NaN, and must not be kept.

  MASKATTN_INLINE InTile hiding(typename Lane::Flags hidden) const { return {query, key, unless(visible, hidden)}; }
};

template <class S, LaneAxis Axis, class M>
MASKATTN_INLINE auto stage(const M& mask, const Region& tile, bool backward = false);

/// A position as a straight line over a tile's distinct sites. `InTile::query` is the number of a packet's first site.
template <Kind K>
struct Ramp {
  static constexpr Kind kind = K;
  double first;
  double step;

  MASKATTN_INLINE Lanes<double> load(const InTile<double>& at) const {
    return Lanes<double>::ramp(at.query) * Lanes<double>(step) + Lanes<double>(first);
  }
};

/// The elements of its table that a `lookup` reads for a tile, where the index depends on both query and key.
class LookedUpElements {
 public:
  /// Elements of a larger table are found pair by pair, as a float could not number them.
  static constexpr Index most = Index{1} << 24;

  /// Evaluates the index in lanes: of double precision, as everywhere else, unless it is a bare tensor of `S`.
  template <class S, class Leaf>
  void find(const Leaf& leaf, const Region& tile) {
    using Number = std::conditional_t<ReadsTensor<decltype(leaf.index)>, S, double>;
    using L = Lanes<Number>;
    const auto formula = with_exact_positions(leaf.index);
    const auto index = stage<Number, LaneAxis::queries>(formula, tile);
    const L last(static_cast<Number>(leaf.table.values.shape().rows() - 1));
    L least(0);
    for (Index j = 0, keys = tile.keys, queries = tile.queries; j < keys; ++j) {
      for (Index i = 0; i < queries; i += L::width) {
        const L found = number_of(index, InTile<Number>{i, j});
        const L row = select(L(0) <= found, smaller(found, last), L(-1));
        least = smaller(least, only_first(queries - i, row));
        const auto whole = __builtin_convertvector(row.vector(), typename VectorOf<int, L::width>::Type);
        std::memcpy(&rows_[j * tile_stride + i], &whole, sizeof whole);
      }
    }
    has_negative_ = any_lane(least < L(0));
  }

  /// Calls `found(slot, element)` for each pair whose index is not negative, and `missing(slot)` for the others.
  template <class T>
  MASKATTN_INLINE void for_each(const Region& tile, T* column, Index stride, const auto& found,
                                const auto& missing) const {
    for (Index first = 0, end = tile.keys * tile_stride, queries = tile.queries; first < end; first += tile_stride) {
      if (!has_negative_) {  // the usual case, without a branch for each pair
        for (Index n = first; n < first + queries; ++n) found(n, column[rows_[n] * stride]);
        continue;
      }
      for (Index n = first; n < first + queries; ++n) {
        if (rows_[n] >= 0) {
          found(n, column[rows_[n] * stride]);
        } else {
          missing(n);
        }
      }
    }
  }

 private:
  std::array<int, tile_size * tile_stride> rows_;
  bool has_negative_;
};

template <class S, class Leaf, LaneAxis Axis>
class StagedLeaf {
 public:
  using L = Lanes<S>;
  static constexpr Kind kind = Leaf::kind;

  StagedLeaf(const Leaf& leaf, const Region& tile, bool backward) : leaf_(leaf), tile_(tile) {
    if constexpr (is_matrix) {
      copy_rows(values_.data(), tile_stride, pairs(leaf.values).transposed());
    } else {
      gather();
    }
    if constexpr (requires { Leaf::as_odds; }) {
      for (Index n = 0; n < distinct_sites(varies, tile); n += L::width) exp(-L::load(&values_[n])).store(&values_[n]);
    }
    if (kind.differentiable && backward) std::fill_n(gradients_.begin(), gradients_used(), S{0});
  }

  MASKATTN_INLINE L load(const InTile<S>& at) const {
    const S* from = &values_[slot(at.query, at.key)];
    return along_lanes ? L::load(from) : L(*from);
  }

  MASKATTN_INLINE void accumulate(const InTile<S>& at, L g) {
    S* to = &gradients_[varies == Varies::never ? at.query : slot(at.query, at.key) * gradient_width];
    (L::load(to) + select(at.visible, g, L(0))).store(to);
  }

  /// Adds the tile's sums to the leaf's gradient.
  void flush() {
    if constexpr (kind.differentiable) {
      if (!leaf_.wants_gradient()) return;
      if constexpr (is_matrix) {
        if (const MatrixView<S> to = pairs(leaf_.gradient); to.col_stride == 1) return add_transposed(to);
      }
      if constexpr (is_table) {
        if (has_small_table()) {
          const auto& to = leaf_.table.gradient;
          const auto add = [&](Index n, auto& element) { element += gradients_[n]; };
          return elements_.for_each(tile_, &to[leaf_.locate(0, tile_.first)], to.row_stride(), add, [](Index /*n*/) {});
        }
      }
      for_each_slot([&](Index n, const Site& site) { leaf_.add_gradient(site, total(n)); });
    }
  }

 private:
  static constexpr bool single_query = Axis == LaneAxis::keys;

  /// With one query, whatever depends on the key depends on nothing else.
  static constexpr Varies varies = !single_query                                                       ? Leaf::varies
                                   : Leaf::varies == Varies::never || Leaf::varies == Varies::by_query ? Varies::never
                                                                                                       : Varies::by_key;
  static constexpr bool along_lanes = varies != Varies::never && (single_query || varies != Varies::by_key);
  static constexpr bool is_matrix = !single_query && requires(Leaf leaf) {
    requires std::same_as<decltype(leaf.rule), PerPair> && std::same_as<decltype(leaf.values), View<const S>>;
  };
  static constexpr bool is_table = LooksUp<Leaf> && varies == Varies::by_pair;
  static constexpr Index slots = varies == Varies::by_pair     ? tile_size * tile_stride
                                 : varies == Varies::by_offset ? 2 * tile_size
                                 : varies == Varies::never     ? 1
                                                               : tile_size;

  /// Accumulators for each value's gradient: a packet if the value is a key's. A value that the whole tile shares gets
  /// one for each query, which avoids a chain of dependent additions.
  static constexpr Index gradient_width = along_lanes ? 1 : varies == Varies::never ? tile_size : L::width;

  MASKATTN_INLINE Index slot(Index query, Index key) const {
    if constexpr (varies == Varies::by_query) return query;
    if constexpr (varies == Varies::by_key) return key;
    if constexpr (varies == Varies::by_offset) return query - key + tile_.keys - 1;
    if constexpr (varies == Varies::by_pair) return key * tile_stride + query;
    return 0;
  }

  /// The tile's part of a `per_pair` tensor, query by query.
  template <class T>
  MatrixView<T> pairs(const View<T>& all) const {
    return {&all[leaf_.locate(tile_.first)], tile_.queries, tile_.keys, all.row_stride(), all.col_stride()};
  }

  bool has_small_table() const { return leaf_.table.values.shape().rows() <= LookedUpElements::most; }

  /// A formula of positions, a packet at a time and in double precision.
  void evaluate_positions() {
    const Site first = distinct_site(varies, tile_, 0);
    Region unlisted = tile_;
    unlisted.key_rows = nullptr;  // which may not reach to a second key
    const Site second = distinct_site(varies, unlisted, 1);
    const auto formula = map_leaves(leaf_.formula, [&]<class Position>(const Position& position) {
      const auto value = [&](const Site& site) { return static_cast<double>(position.value(site)); };
      return Ramp<Position::kind>{value(first), value(second) - value(first)};
    });
    using Wide = Lanes<double>;
    for (Index n = 0, count = distinct_sites(varies, tile_); n < count; n += Wide::width) {
      const Wide found = only_first(count - n, number_of(formula, InTile<double>{n, 0}));
      const auto narrowed = __builtin_convertvector(found.vector(), typename VectorOf<S, Wide::width>::Type);
      std::memcpy(&values_[n], &narrowed, sizeof narrowed);
    }
  }

  /// Lanes past the tile's edge are read too, and get zeros.
  void gather() {
    if constexpr (varies == Varies::by_pair) {
      for (Index j = 0; j < tile_.keys; ++j) L(0).store(&values_[slot(tile_.queries, j)]);
    } else {
      L(0).store(&values_[distinct_sites(varies, tile_)]);
    }
    if constexpr (requires { leaf_.formula; } && varies != Varies::never) return evaluate_positions();
    if constexpr (is_table) {
      if (has_small_table()) {
        const auto& from = leaf_.table.values;
        elements_.template find<S>(leaf_, tile_);
        return elements_.for_each(
            tile_, &from[leaf_.locate(0, tile_.first)], from.row_stride(),
            [&](Index n, S element) { values_[n] = element; },
            [&](Index n) { values_[n] = std::numeric_limits<S>::quiet_NaN(); });
      }
    }
    for_each_slot([&](Index n, const Site& site) { values_[n] = static_cast<S>(leaf_.value(site)); });
  }

  /// Transposes the gradients into `values_`, which is no longer needed, and adds them to `to`.
  void add_transposed(MatrixView<S> to) {
    const Rows<S> sums =
        copy_rows<S>(values_.data(), tile_stride, {gradients_.data(), to.rows, to.cols, 1, tile_stride});
    for (Index i = 0; i < to.rows; ++i) add_row<S>(to.row(i), sums.from(i).data, 1, to.cols);
  }

  Index gradients_used() const { return varies == Varies::by_pair ? tile_.keys * tile_stride : std::ssize(gradients_); }

  S total(Index n) const {
    if constexpr (along_lanes) return gradients_[n];
    L all(0);
    for (Index i = 0; i < gradient_width; i += L::width) all = all + L::load(&gradients_[n * gradient_width + i]);
    return all.sum();
  }

  template <class Visit>
  MASKATTN_INLINE void for_each_slot(const Visit& visit) const {
    if constexpr (varies == Varies::by_pair) {
      for (Index i = 0; i < tile_.queries; ++i) {
        for (Index j = 0; j < tile_.keys; ++j) visit(slot(i, j), tile_.at(i, j));
      }
    } else {
      for (Index n = 0; n < distinct_sites(varies, tile_); ++n) visit(n, distinct_site(varies, tile_, n));
    }
  }

  const Leaf& leaf_;
  const Region tile_;
  std::conditional_t<is_table, LookedUpElements, std::nullptr_t> elements_;
  alignas(64) std::array<S, slots + L::width> values_;
  alignas(64) std::array<S, kind.differentiable ? slots * gradient_width : 1> gradients_;
};

/// The mask with each leaf staged for this tile. The result refers to `mask`.
template <class S, LaneAxis Axis, class M>
MASKATTN_INLINE auto stage(const M& mask, const Region& tile, bool backward) {
  return map_leaves(mask,
                    [&]<class Leaf>(const Leaf& leaf) { return StagedLeaf<S, Leaf, Axis>(leaf, tile, backward); });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
