// Block sparsity on the GPU: iterates over the tiles that are not fully masked.
#pragma once

#include <algorithm>

#include "maskattn/backend/cuda/sequences.hpp"
#include "maskattn/mask/parts.hpp"

namespace maskattn::detail::gpu {

/// The side of which a block owns one tile, as the rows of its products. It loops over the other side.
enum class Side { queries, keys };

/// The tile's own rows from `first` on, against the whole other side.
template <Side Own>
MASKATTN_DEVICE Region stripe(const Region& whole, Index first) {
  if constexpr (Own == Side::queries) {
    return whole.part(first, 0, std::min<Index>(+tile_size, whole.queries - first), whole.keys);
  } else {
    return whole.part(0, first, whole.queries, std::min<Index>(+tile_size, whole.keys - first));
  }
}

/// Stores a block's region in shared memory. Otherwise it would take 20 registers of every thread, and the addresses
/// that the compiler hoists out of the loop as many again.
MASKATTN_DEVICE void publish(Region& shared, const Region& own) {
  if (thread_index() == 0) shared = own;
  sync_block();
}

/// The pairs of a tile that exist, and that causality allows.
struct Edges {
  int queries;
  int keys;
  int ahead;  ///< The most by which a key's place in the tile may exceed its query's.

  MASKATTN_DEVICE explicit Edges(const Region& tile)
      : queries(static_cast<int>(tile.queries)),
        keys(static_cast<int>(tile.keys)),
        ahead(tile.causal ? static_cast<int>(tile.first.query - tile.first.key) : tile_size) {}

  MASKATTN_DEVICE bool contain(int query, int key) const {
    return query < queries && key < keys && key - query <= ahead;
  }
  MASKATTN_DEVICE bool cut_keys() const { return keys < tile_size || ahead < tile_size - 1; }
};

/// Each lane bounds the mask over one tile, so one warp ballot classifies 32. Before that, a ballot over 32 long ranges
/// of tiles skips the masked ones, so a band costs O(T b). All warps get the same results, and need no barrier.
template <Side Own, class M>
class Walk {
 public:
  MASKATTN_DEVICE Walk(const M& mask, const Region& own) : mask_(mask), own_(own) { search(); }

  /// Moves to the next tile, and finds the one after it, so that its rows can be fetched early.
  MASKATTN_DEVICE void advance() {
    number_ = next_number();
    found_ &= found_ - 1;
    search();
  }

  MASKATTN_DEVICE int number() const { return number_; }
  MASKATTN_DEVICE Region tile() const { return run(number_, 1); }
  MASKATTN_DEVICE bool has_next() const { return found_ != 0; }
  MASKATTN_DEVICE Region next() const { return run(next_number(), 1); }

 private:
  /// A thread reads a mask's tensor serially, which pays off only for small ones such as block layouts or ids.
  static constexpr Index most_read = 256;

  MASKATTN_DEVICE int next_number() const { return searched_ - warp_size + lowest_bit(found_); }

  /// Coarse and fine ballots alternate in one loop, so that the mask's bounds are inlined only once.
  MASKATTN_DEVICE void search() {
    const auto count = static_cast<int>(ceil_div(length(), tile_size));
    for (bool coarse = true; found_ == 0 && searched_ < count; coarse = !coarse) {
      const int step = coarse ? (count - searched_ + warp_size - 1) / warp_size : 1;
      const int first = searched_ + lane_index() * step;
      const std::uint32_t seen = ballot(first < count && is_visible(run(first, step)));
      if (step == 1) found_ = seen;
      searched_ += step * (step == 1 || seen == 0 ? warp_size : lowest_bit(seen));
    }
  }

  MASKATTN_DEVICE Index length() const { return Own == Side::queries ? own_.keys : own_.queries; }

  MASKATTN_DEVICE Region run(int first_tile, int tiles) const {
    const Index first = Index{first_tile} * tile_size;
    const Index count = std::min(Index{tiles} * tile_size, length() - first);
    return Own == Side::queries ? own_.part(0, first, own_.queries, count) : own_.part(first, 0, count, own_.keys);
  }

  MASKATTN_DEVICE bool is_visible(Region region) const {
    if (region.causal && region.first.key >= region.first.query + region.queries) return false;
    region.most_read = most_read;
    return Parts<M>::cover(mask_, region).high != 0;
  }

  const M& mask_;
  const Region& own_;
  int number_ = 0;
  int searched_ = 0;
  std::uint32_t found_ = 0;  ///< Those of the 32 tiles before `searched_` that are still to be visited.
};

}  // namespace maskattn::detail::gpu
