// Copies a mask's leaves for one tile into shared memory, so that the softmax needs only loads.
#pragma once

#include <algorithm>
#include <numbers>

#include "maskattn/backend/cuda/tile.hpp"
#include "maskattn/backend/cuda/walk.hpp"
#include "maskattn/mask/lookup.hpp"

namespace maskattn::detail::gpu {

/// Approximate exp and reciprocal. The exp's error grows with |x|, to 1e-6 at 16, where a weight is negligible.
/// Division stays exact even under --use_fast_math, since a predicate may test whether a quotient is an integer.
struct FastMath {
  static MASKATTN_DEVICE float exp(float x) { return fast_exp2(x * std::numbers::log2e_v<float>); }
  static MASKATTN_DEVICE float reciprocal(float x) { return fast_reciprocal(x); }
  static MASKATTN_DEVICE float quotient(float a, float b) { return rounded_quotient(a, b); }
};
using FastLane = ScalarLane<float, FastMath>;

/// One of a thread's cells, with its query and key counted from the tile's corner.
struct InTile {
  using Lane = FastLane;
  int cell;
  int query;
  int key;
  bool visible = true;  ///< Backward only. A hidden pair's gradient may be NaN, and must not be kept.

  template <Side Own>
  static MASKATTN_DEVICE InTile of(int cell) {
    return Own == Side::queries ? InTile{cell, Cells::row(cell), Cells::col(cell)}
                                : InTile{cell, Cells::col(cell), Cells::row(cell)};
  }
  MASKATTN_INLINE InTile hiding(bool hidden) const { return {cell, query, key, visible && !hidden}; }
};

/// The row stride of a tile of pairs, padded to avoid shared-memory bank conflicts.
inline constexpr int pair_stride = tile_size + 8;

/// The distinct values that a leaf has in a whole tile, by their place in shared memory.
template <Varies V>
struct Slots {
  static constexpr int count = V == Varies::never       ? 1
                               : V == Varies::by_offset ? 2 * tile_size - 1
                               : V == Varies::by_pair   ? tile_size * pair_stride
                                                        : tile_size;

  static MASKATTN_INLINE int of(int query, int key) {
    if (V == Varies::by_offset) return query - key + tile_size - 1;
    if (V == Varies::by_pair) return query * pair_stride + key;
    return V == Varies::by_query ? query : V == Varies::by_key ? key : 0;
  }

  /// Calls `visit(slot, query, key)` once for each slot, divided among the block's threads. For an offset only query -
  /// key has a meaning, and the query may be negative.
  template <class Visit>
  static MASKATTN_DEVICE void for_each(const Visit& visit) {
    MASKATTN_ROLLED for (int n = thread_index(); n < (V == Varies::by_pair ? tile_size * tile_size : count);
                         n += tile_threads) {
      const int query = V == Varies::by_offset ? n - (tile_size - 1)
                        : V == Varies::by_pair ? n / tile_size
                        : V == Varies::by_key  ? 0
                                               : n;
      const int key = V == Varies::by_pair || V == Varies::by_key ? n % tile_size : 0;
      visit(of(query, key), query, key);
    }
  }

  static MASKATTN_INLINE bool inside(const Region& tile, int query, int key) {
    return query < tile.queries && (V == Varies::by_offset ? -query : key) < tile.keys;
  }
};

template <class Leaf>
struct StagedLeaf {
  static constexpr Kind kind = Leaf::kind;
  using Places = Slots<Leaf::varies>;

  const Leaf& leaf;
  float* values;

  MASKATTN_INLINE StagedLeaf(const Leaf& of, float* memory) : leaf(of), values(memory) {}

  /// No thread may still be reading the values, and none may read them before a barrier.
  MASKATTN_DEVICE void fetch(const Region& tile) const {
    Places::for_each([&](int slot, int query, int key) {
      values[slot] = Places::inside(tile, query, key) ? static_cast<float>(leaf.value(tile.at(query, key))) : 0;
    });
  }

  MASKATTN_INLINE FastLane load(const InTile& at) const { return values[Places::of(at.query, at.key)]; }
  MASKATTN_INLINE void accumulate(const InTile& /*at*/, FastLane /*g*/) const {}
};

/// The sum of `count(leaf type)` over the leaves that a mask stages.
template <class M, class Count>
constexpr int sum_over_leaves(Count count) {
  return sum_over_nodes<M>([count]<class Node>([[maybe_unused]] std::type_identity<Node> node) {
    if constexpr (BinaryNode<Node> || UnaryNode<Node> || std::same_as<Node, Constant> || FromKernel<Node>) {
      return 0;
    } else {
      return count(node);
    }
  });
}

/// At least one, as it is the size of an array.
template <class M>
inline constexpr int staged_floats =
    std::max(sum_over_leaves<M>([]<class Leaf>(std::type_identity<Leaf>) { return Slots<Leaf::varies>::count; }), 1);

/// Whether a mask fits in 168 registers: up to three leaves, none of which varies by pair, as the score does.
template <class M>
inline constexpr bool is_light = sum_over_leaves<M>([](auto /*leaf*/) { return 1; }) <= 3 &&
                                 staged_floats<M> < Slots<Varies::by_pair>::count && !reads_score<M>();

/// The occupancy target, in blocks for each multiprocessor. Three leave a thread 168 registers, and two all 255.
template <class M>
inline constexpr int resident_tiles = is_light<M> ? 3 : 2;

/// The mask with leaves of the kind `Staged`, which divide `staged_floats<M>` of shared memory among them.
template <template <class> class Staged = StagedLeaf, class M>
MASKATTN_DEVICE auto stage(const M& mask, float* memory) {
  return map_leaves(mask, [&]<class Leaf>(const Leaf& leaf) {
    memory += Slots<Leaf::varies>::count;
    return Staged<Leaf>(leaf, memory - Slots<Leaf::varies>::count);
  });
}

template <class Staged>
MASKATTN_DEVICE void fetch_leaves(const Staged& mask, const Region& tile) {
  for_each_leaf(mask, [&](const auto& leaf) { leaf.fetch(tile); });
}

}  // namespace maskattn::detail::gpu
