// Which tiles the backward pass visits. It knows each query's whole sum and output, and so needs no first look.
#pragma once

#include <optional>

#include "maskattn/backend/cpu/attention_tiles.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// A cutoff for each tile of queries over which the mask fades. They are found once, as the plan's rounds each meet
/// that tile again.
template <class S>
class BackwardCutoffs {
 public:
  BackwardCutoffs(const AttentionArguments<S>& call, const AttentionGradients<S>& d, const TileSearch<S>& search)
      : search_(search), tiles_per_head_(call.q.rows / tile_size + call.queries.count()) {
    if (!search.may_fade) return;
    norms_.emplace(call);
    cutoffs_.resize(call.heads * tiles_per_head_);
    share_query_tiles(call, [&](std::span<const Region> regions) {
      for (const Region& region : regions) {
        if (search.fades(region) && has_finite_gradients(call, d, region)) cutoffs_[place(region)] = find(call, region);
      }
    });
  }

  /// Appends the tiles of a tile of queries, among some of its keys.
  void find(const Region& region, Tiles& found) const {
    if (cutoffs_.empty() || !cutoffs_[place(region)]) return search_.find(region, found);
    search_.find_weighty(region, {{0, region.keys}}, *cutoffs_[place(region)], found);
  }

 private:
  using L = Lanes<S>;

  Index place(const Region& region) const {
    return region.first.head * tiles_per_head_ + region.first.query_row / tile_size + region.first.sequence;
  }

  /// A NaN has to reach all keys that its query sees.
  static bool has_finite_gradients(const AttentionArguments<S>& call, const AttentionGradients<S>& d,
                                   const Region& region) {
    double size = largest_norm(d.y.of_queries(region));
    if (d.lse != nullptr) {
      size += largest_norm<S>({d.lse + region.first.head * call.q.rows + region.first.query_row, 1, region.queries});
    }
    return size < Interval::infinity;
  }

  /// With the log-sum-exp as the shift, the mass is 1 and the sums are y.
  Cutoff<S> find(const AttentionArguments<S>& call, const Region& region) const {
    const Statistics<S> saved(call, region.first);
    PerQueryOf<S> lse;
    PerQueryOf<S> ones;
    for (Index i = 0; i < region.queries; i += L::width) {
      const Index count = region.queries - i;
      (L::load(saved.shift + i, count) - log(L::load(saved.inverse_mass + i, count))).store(&lse[i]);
      L(1).store(&ones[i]);
    }
    return {call, *norms_, Pass::backward, region, lse.data(), ones.data(), call.y.of_queries(region)};
  }

  const TileSearch<S>& search_;
  Index tiles_per_head_;
  std::optional<KeyNorms<S>> norms_;
  PoolVector<std::optional<Cutoff<S>>> cutoffs_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
