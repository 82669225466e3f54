// Block sparsity: finds the tiles that are not fully masked, from the mask's bounds alone.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "maskattn/mask/parts.hpp"

namespace maskattn::detail {

struct Tile : Region {
  bool partial = false;  ///< The mask's bounds do not rule out a hidden site or an extreme value.
};

/// How much of a region the mask and causality leave visible.
template <class M>
Interval visibility(const M& m, const Region& region) {
  const Interval past = region.causal ? bounds(mask::causal, region) : Interval{1, 1};
  return past.never() ? past : op::Minimum::bounds(past, Parts<M>::cover(m, region));
}

/// A leaf whose bounds have been found already.
template <Kind K, Varies V>
struct KnownBounds {
  static constexpr Kind kind = K;
  static constexpr Varies varies = V;
  Interval known;
  MASKATTN_HOST_DEVICE Interval bounds(const Region& /*region*/) const { return known; }
};

/// A leaf that stays where it is.
template <class Leaf>
struct LeafReference {
  static constexpr Kind kind = Leaf::kind;
  static constexpr Varies varies = Leaf::varies;
  const Leaf& leaf;
  Interval bounds(const Region& region) const { return leaf.bounds(region); }
};

/// The mask for these queries and any of their keys. What does not depend on the key is read here, once.
template <class M>
auto for_queries(const M& mask, const Region& region) {
  return map_leaves(mask, [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (Leaf::varies == Varies::never || Leaf::varies == Varies::by_query) {
      return KnownBounds<Leaf::kind, Leaf::varies>{leaf.bounds(region)};
    } else {
      return LeafReference<Leaf>{leaf};
    }
  });
}

/// A region of more than `width` keys, cut at a multiple of that.
inline std::array<Region, 2> halves(const Region& region, Index width) {
  const Index half = round_up(region.keys / 2, width);
  return {region.part(0, 0, region.queries, half), region.part(0, half, region.queries, region.keys - half)};
}

template <class Visit>
void for_each_tile(const Region& region, Index width, bool partial, const Visit& visit) {
  for (Index j = 0; j < region.keys; j += width) {
    visit(Tile{region.part(0, j, region.queries, std::min(width, region.keys - j)), partial});
  }
}

/// Calls `visit(tile)` for each tile of `width` keys that is not fully masked. Bisection skips long masked ranges at
/// once, so a band of width b costs O(T b).
template <class M, class Visit>
void for_each_visible_tile(const M& m, const Region& region, Index width, const Visit& visit) {
  if (region.queries == 0 || region.keys == 0) return;
  const Interval seen = visibility(m, region);
  if (seen.never()) return;
  if (seen.always() || region.keys <= width) return for_each_tile(region, width, !seen.always(), visit);
  for (const Region& half : halves(region, width)) for_each_visible_tile(m, half, width, visit);
}

/// Trims the masked keys from both ends of a region, to within `finest` keys. The result is empty if all are masked.
template <class M>
Region trimmed(const M& m, const Region& region) {
  constexpr Index finest = 4;
  const auto hidden = [&](Index first, Index count) {
    return visibility(m, region.part(0, first, region.queries, count)).never();
  };
  // Test the two ends first: on an unstructured mask the binary search would read the mask many times for nothing.
  const bool from_left = hidden(0, finest);
  const bool from_right = hidden(region.keys - finest, finest);
  if (from_left && from_right && hidden(0, region.keys)) return {};
  Index begin = 0;
  Index end = region.keys;
  for (auto step = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(region.keys - 1))); step >= finest;
       step /= 2) {
    if (from_left && step < end - begin && hidden(begin, step)) begin += step;
    if (from_right && step < end - begin && hidden(end - step, step)) end -= step;
  }
  return region.part(0, begin, region.queries, end - begin);
}

/// Visits a partial tile as trimmed strips of `Height` queries if that saves a quarter of it, and otherwise whole.
/// Neighbours with the same keys stay together.
template <Index MostQueries, Index Height, class M, class Visit>
void visit_in_strips(const M& m, const Tile& tile, const Visit& visit) {
  if (!tile.partial || tile.keys <= Height) return visit(tile);
  std::array<Region, MostQueries / Height> strips;
  Index count = 0;
  Index area = 0;
  for (Index i = 0; i < tile.queries; i += Height) {
    const Region strip = tile.part(i, 0, std::min(Height, tile.queries - i), tile.keys);
    const Region next = trimmed(for_queries(m, strip), strip);
    area += next.queries * next.keys;
    if (count > 0 && strips[count - 1].first.key == next.first.key && strips[count - 1].keys == next.keys) {
      strips[count - 1].queries += next.queries;
    } else {
      strips[count++] = next;
    }
  }
  if (4 * area > 3 * tile.queries * tile.keys) return visit(tile);
  for (const Region& strip : std::span(strips).first(count)) {
    if (strip.keys > 0) visit(Tile{strip, !visibility(m, strip).always()});
  }
}

}  // namespace maskattn::detail
