// Lists the tiles of keys that a tile of queries has to meet. The kernels see a mask only as this and as a softmax, so
// their loops and products are compiled once for all masks.
#pragma once

#include "maskattn/backend/cpu/cutoff.hpp"
#include "maskattn/backend/cpu/range_tree.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

using Tiles = PoolVector<Tile>;

/// With no more keys than this, a proof that some are negligible costs as much as it could save.
inline constexpr Index most_keys_unproved = 4 * tile_size;

template <class S>
class TileSearch {
 public:
  /// Whether the mask is soft, and a sequence is long enough for that to matter.
  bool may_fade = false;

  /// Appends the tiles of a region that are not hidden, nor negligible by a cutoff if there is one.
  virtual void find(const Region& region, const Cutoff<S>* cutoff, Tiles& found) const = 0;

  /// Whether the mask varies enough over all the keys of a tile of queries for a search with a cutoff to be worth it.
  virtual bool fades(const Region& region) const = 0;

  /// The tile of keys that such queries should meet first, to learn their cutoff.
  virtual Region heaviest(const Region& region) const = 0;

 protected:
  ~TileSearch() = default;
};

template <Pass P, class S, class M>
class MaskedTileSearch final : public TileSearch<S> {
 public:
  MaskedTileSearch(const AttentionArguments<S>& call, const M& mask)
      : mask_(with_range_trees(mask, call.keys.longest())) {
    this->may_fade = is_soft && call.keys.longest() > most_keys_unproved;
  }

  void find(const Region& region, [[maybe_unused]] const Cutoff<S>* cutoff, Tiles& found) const override {
    const auto take = [&](const Tile& tile) {
      constexpr Index strip_height = 16;  // whole packets, on every instruction set
      visit_in_strips<tile_size, strip_height>(mask_, tile, [&](const Tile& part) { found.push_back(part); });
    };
    if constexpr (is_soft) {
      if (cutoff != nullptr && region.queries > 0 && region.keys > 0) {
        return for_each_weighty_tile(surveyor(region), region, tile_size, *cutoff, take);
      }
    }
    for_each_visible_tile(mask_, region, tile_size, take);
  }

  bool fades([[maybe_unused]] const Region& region) const override {
    if constexpr (is_soft) {
      if (keys_in_sight(region) <= most_keys_unproved) return false;
      const Survey all = surveyor(region)(region, 0);
      return !all.seen.never() && all.logs.low < all.logs.high + Cutoff<S>::log_rounding;
    } else {
      return false;
    }
  }

  Region heaviest(const Region& region) const override {
    if constexpr (is_soft && P == Pass::forward) {
      return heaviest_tile(surveyor(region), region, tile_size);
    } else {
      return region;
    }
  }

 private:
  static constexpr bool is_soft = !M::kind.predicate;

  auto surveyor(const Region& region) const {
    return [mask = for_queries(mask_, region)](const Region& range, float largest_score) {
      return survey<P>(mask, range, largest_score);
    };
  }

  decltype(with_range_trees(std::declval<const M&>(), 0)) mask_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
