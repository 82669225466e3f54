// FlashAttention's online softmax on one tile of masked scores, forward and backward.
// A tile is stored key by key, with the queries contiguous. Without `Guarded`, nothing in it is masked or dropped.
#pragma once

#include "maskattn/backend/cpu/dropout.hpp"
#include "maskattn/backend/cpu/query_state.hpp"
#include "maskattn/mask/weighing.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Replaces scores by unnormalised weights, and updates each query's running maximum and sum.
template <bool Guarded, class S, class M>
void softmax_forward(S* scores, ForwardState<S>& state, const M& bound, const Region& tile) {
  using L = Lanes<S>;
  const auto mask = stage<S, LaneAxis::queries>(bound, tile);
  using Mask = Parts<std::remove_const_t<decltype(mask)>>;
  const DropoutLanes<S> pattern(state.dropout);
  const bool drops = Guarded && state.dropout.active();
  const bool causal = Guarded && tile.causal;
  const Index keys = tile.keys;
  const Index first_key = tile.first.key;

  for (Index i = 0, n = state.place(tile); i < tile.queries; i += L::width, n += L::width) {
    const L last_key = L::load(&state.last_key[n]) - L(state.relative(first_key));
    const L old_peak = L::load(&state.peak[n]);
    L highest = old_peak;
    for (Index j = 0; j < keys; ++j) {
      S* cell = scores + j * tile_stride + i;
      const InTile<S> at{i, j};
      L score = Guarded ? masked_score(mask, at, L::load(cell)) : visible_score(mask, at, L::load(cell));
      if (causal) score = select(L(static_cast<S>(j)) <= last_key, score, L(-L::infinity));
      score.store(cell);
      highest = larger(highest, score);
    }

    const L peak = select(old_peak + L(state.headroom) < highest, highest, old_peak);
    const L shift = finite_shift(peak);
    const L rescale = select(old_peak == L(-L::infinity), L(1), exp(old_peak - shift));
    L mass = L::load(&state.mass[n]) * rescale;
    for (Index j = 0; j < keys; ++j) {
      S* cell = scores + j * tile_stride + i;
      const InTile<S> at{i, j};
      const L shifted = L::load(cell) - shift;
      const L weight = Guarded ? masked_weight(mask, at, shifted) : exp(shifted) * Mask::factor(mask, at);
      mass = mass + weight;
      (drops ? weight * pattern.along_column(&state.seeds[n], first_key + j) : weight).store(cell);
    }
    peak.store(&state.peak[n]);
    mass.store(&state.mass[n]);
    rescale.store(&state.rescale[n]);
  }
}

/// `weights` comes in as the scores and leaves as the weights, after dropout. `d_scores` comes in as the gradient of
/// those weights and leaves as `scale` times that of the scores. Adds to the gradients of the mask's leaves.
template <bool Guarded, class S, class M>
void softmax_backward(S* weights, S* d_scores, S scale, const BackwardState<S>& state, const M& bound,
                      const Region& tile) {
  using L = Lanes<S>;
  auto mask = stage<S, LaneAxis::queries>(bound, tile, true);

  const DropoutLanes<S> pattern(state.dropout);
  const bool drops = Guarded && state.dropout.active();
  const Region region = tile;
  const Index place = state.place(tile);

  for (Index j = 0; j < region.keys; ++j) {
    const L key(state.relative(region.first.key + j));
    for (Index i = 0, n = place; i < region.queries; i += L::width, n += L::width) {
      const InTile<S> at{i, j, key <= L::load(&state.last_key[n])};
      const Index cell = j * tile_stride + i;
      const L kept = drops ? pattern.along_column(&state.seeds[n], region.first.key + j) : L(1);
      const L centred_d_weight = L::load(d_scores + cell) * kept - L::load(&state.baseline[n]);
      const auto [weight, d_score] =
          masked_softmax_backward<Guarded>(mask, at, L::load(weights + cell), L::load(&state.shift[n]),
                                           L::load(&state.inverse_mass[n]), centred_d_weight);
      (weight * kept).store(weights + cell);
      (d_score * L(scale)).store(d_scores + cell);
    }
  }
  for_each_leaf(mask, [](auto& leaf) { leaf.flush(); });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
