// The masked online softmax of one query, with the keys along the lanes.
#pragma once

#include <cmath>
#include <cstdint>

#include "maskattn/backend/cpu/staging.hpp"
#include "maskattn/mask/weighing.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The running maximum, and the sum of the weights relative to it.
template <class S>
struct LoneSoftmax {
  S peak = -Lanes<S>::infinity;
  S mass = 0;

  /// Returns the factor for what has been summed relative to the old peak.
  S raise_peak(S highest) {
    if (highest <= peak) return 1;
    const S rescale = mass == 0 ? 1 : std::exp(peak - highest);
    peak = highest;
    mass *= rescale;
    return rescale;
  }
};

/// All that the kernel for few queries sees of a mask. Its regions have one query.
template <class S>
class LoneMask {
 public:
  /// A bit for each tile of the run that is not fully masked.
  virtual std::uint32_t visible_tiles(const Region& run) const = 0;

  /// Replaces a tile's scores by unnormalised weights, and returns the factor for the sums of earlier tiles.
  virtual S weigh(S* scores, LoneSoftmax<S>& softmax, const Region& tile) const = 0;

 protected:
  ~LoneMask() = default;
};

template <class S, class M>
class LoneMaskOf final : public LoneMask<S> {
 public:
  explicit LoneMaskOf(const M& mask) : mask_(mask) {}

  std::uint32_t visible_tiles(const Region& run) const override {
    std::uint32_t tiles = 0;
    for_each_visible_tile(mask_, run, tile_size,
                          [&](const Tile& tile) { tiles |= 1U << ((tile.first.key - run.first.key) / tile_size); });
    return tiles;
  }

  S weigh(S* scores, LoneSoftmax<S>& softmax, const Region& tile) const override {
    using L = Lanes<S>;
    const auto mask = stage<S, LaneAxis::keys>(mask_, tile);
    const Index keys = tile.keys;
    L highest(softmax.peak);
    for (Index j = 0; j < keys; j += L::width) {
      const L score = masked_score(mask, InTile<S>{0, j}, L::load(scores + j));
      const L inside = only_first(keys - j, score, -L::infinity);
      inside.store(scores + j);
      highest = larger(highest, inside);
    }
    const S rescale = softmax.raise_peak(highest.largest());
    const L shift = finite_shift(L(softmax.peak));
    L added(0);
    for (Index j = 0; j < keys; j += L::width) {
      const L weight = masked_weight(mask, InTile<S>{0, j}, L::load(scores + j) - shift);
      weight.store(scores + j);
      added = added + weight;
    }
    softmax.mass += added.sum();
    return rescale;
  }

 private:
  const M& mask_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
