// Lists the tiles of keys that a tile of queries has to meet. The kernels see a mask only as this and as a softmax, so
// their loops and products are compiled once for all masks.
#pragma once

#include <initializer_list>
#include <utility>

#include "maskattn/backend/cpu/cutoff.hpp"
#include "maskattn/backend/cpu/range_tree.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

using Tiles = PoolVector<Tile>;

/// Some of a region's keys, counted from its first.
struct KeyRange {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  Region of(const Region& region) const { return region.part(0, begin, region.queries, size()); }
};

/// With no more keys than this, a proof that some are negligible costs as much as it could save.
inline constexpr Index most_keys_unproved = 4 * tile_size;

template <class S>
class TileSearch {
 public:
  /// Whether the mask is soft, and a sequence is long enough for that to matter.
  bool may_fade = false;

  /// Appends the tiles of a region that are not hidden.
  virtual void find(const Region& region, Tiles& found) const = 0;

  /// The same for some ranges of its keys under a mask that fades, without the tiles that are negligible.
  virtual void find_weighty(const Region& region, std::initializer_list<KeyRange> ranges, const Cutoff<S>& cutoff,
                            Tiles& found) const = 0;

  /// Whether the mask varies enough over all the keys of a tile of queries for a cutoff to be worth finding.
  virtual bool fades(const Region& region) const = 0;

  /// The keys that a tile of queries should meet first: if the mask fades, one tile to learn the cutoff from.
  virtual Region first_keys(const Region& region) const = 0;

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

  void find(const Region& region, Tiles& found) const override {
    for_each_visible_tile(mask_, region, tile_size, [&](const Tile& tile) { append(tile, found); });
  }

  void find_weighty([[maybe_unused]] const Region& region, [[maybe_unused]] std::initializer_list<KeyRange> ranges,
                    [[maybe_unused]] const Cutoff<S>& cutoff, [[maybe_unused]] Tiles& found) const override {
    if constexpr (is_soft) {
      if (region.keys == 0) return;
      const auto survey_of = surveyor(region);
      for (const KeyRange& range : ranges) {
        for_each_weighty_tile(survey_of, range.of(region), tile_size, cutoff,
                              [&](const Tile& tile) { append(tile, found); });
      }
    }
  }

  bool fades([[maybe_unused]] const Region& region) const override {
    if constexpr (is_soft) return is_long(region) && varies_widely(surveyor(region)(region, 0));
    return false;
  }

  Region first_keys(const Region& region) const override {
    if constexpr (is_soft && P == Pass::forward) {
      if (!is_long(region)) return region;
      const auto survey_of = surveyor(region);
      if (varies_widely(survey_of(region, 0))) return heaviest_tile(survey_of, region, tile_size);
    }
    return region;
  }

 private:
  static constexpr bool is_soft = !M::kind.predicate;

  static bool is_long(const Region& region) { return keys_in_sight(region) > most_keys_unproved; }
  static bool varies_widely(const Survey& all) {
    return !all.seen.never() && all.logs.low < all.logs.high + Cutoff<S>::log_rounding;
  }

  void append(const Tile& tile, Tiles& found) const {
    constexpr Index strip_height = 16;  // whole packets, on every instruction set
    visit_in_strips<tile_size, strip_height>(mask_, tile, [&](const Tile& part) { found.push_back(part); });
  }

  auto surveyor(const Region& region) const {
    return [mask = for_queries(mask_, region)](const Region& range, float largest_score) {
      return survey<P>(mask, range, largest_score);
    };
  }

  decltype(with_range_trees(std::declval<const M&>(), 0)) mask_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
