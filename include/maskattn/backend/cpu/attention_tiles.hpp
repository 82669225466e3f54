// What the forward and backward attention kernels share: where the tiles lie, and the order in which they are visited.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "maskattn/backend/cpu/parallel.hpp"
#include "maskattn/backend/cpu/tile_search.hpp"
#include "maskattn/backend/regions.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The tile of queries that begins with query `first`, with all the keys.
inline Region query_tile(const Region& region, Index first) {
  return region.part(first, 0, std::min(tile_size, region.queries - first), region.keys);
}

/// A tile of queries, and the tiles of keys that it sees.
struct QueryTile {
  Region region;
  Tiles tiles;
  KeyRange searched;  ///< Where `tiles` have been sought so far.

  Index pairs() const {
    Index count = 0;
    for (const Tile& tile : tiles) count += tile.queries * tile.keys;
    return count;
  }

  /// The tile that is visited after `tile`, which may be the first of `next`, or null.
  const Tile* after(const Tile& tile, const QueryTile& next) const {
    if (&tile != &tiles.back()) return &tile + 1;
    return next.tiles.empty() ? nullptr : next.tiles.data();
  }

  bool first_tile_has_every_query() const { return !tiles.empty() && tiles.front().queries == region.queries; }

  bool has_every_key_once() const {
    Index keys = 0;
    for (const Tile& tile : tiles) keys += tile.keys;
    return keys == region.keys &&
           std::ranges::all_of(tiles, [&](const Tile& t) { return t.queries == region.queries; });
  }
};

/// Calls `visit(now, next)` for each region, so that the next one's rows can be fetched meanwhile. After the last comes
/// one without tiles. `find(tile)` lists a query tile's tiles beforehand.
template <class Find, class Visit>
void for_each_query_tile(std::span<const Region> regions, const Find& find, const Visit& visit) {
  std::array<QueryTile, 2> both;
  for (std::size_t i = 0; i <= regions.size(); ++i) {
    QueryTile& next = both[i % 2];
    next.region = i < regions.size() ? regions[i] : Region{};
    next.searched = {0, next.region.keys};
    next.tiles.clear();
    if (next.region.queries > 0) find(next);
    if (i > 0) visit(both[1 - i % 2], next);
  }
}

/// Multiply-adds of the forward pass for one sequence, without a mask.
template <class S>
Index sequence_cost(const AttentionArguments<S>& call, Index sequence) {
  const Index pairs = (call.queries.length(sequence) + Lanes<S>::width) * (call.keys.length(sequence) + 1);
  return pairs * call.heads * (call.k.width + call.v.width + 4 * element_cost);
}

/// Divides the tiles of queries of every sequence and head among threads, each of which calls `visit` with its own.
/// It leaves out the sequences for which `is_done` holds.
template <class S>
void share_query_tiles(const AttentionArguments<S>& call, FunctionRef<void(std::span<const Region>)> visit,
                       bool (*is_done)(const AttentionArguments<S>&, Index sequence) = nullptr) {
  PoolVector<Index> first_task{0};
  Index cost = 0;
  for (Index i = 0; i < call.queries.count(); ++i) {
    const bool done = is_done != nullptr && is_done(call, i);
    first_task.push_back(first_task.back() + (done ? 0 : call.heads * ceil_div(call.queries.length(i), tile_size)));
    cost += done ? 0 : sequence_cost(call, i);
  }
  const Index tasks = first_task.back();
  if (tasks == 0) return;

  parallel_ranges(tasks, cost / tasks, [&](Index begin, Index end) {
    PoolVector<Region> regions;
    Index sequence = std::ranges::upper_bound(first_task, begin) - first_task.begin() - 1;
    for (Index task = begin; task < end; ++task) {
      while (task >= first_task[sequence + 1]) ++sequence;
      const Index tiles = ceil_div(call.queries.length(sequence), tile_size);
      const Index n = task - first_task[sequence];
      regions.push_back(query_tile(whole_region(call, sequence, n / tiles), n % tiles * tile_size));
    }
    visit(regions);
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
