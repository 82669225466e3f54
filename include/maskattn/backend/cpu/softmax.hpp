// The masked softmax on one tile of scores: forward with a running maximum and sum, and backward.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "maskattn/backend/cpu/dropout.hpp"
#include "maskattn/backend/cpu/staging.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// x, or `instead` where a zero factor or a bias of minus infinity hides the key.
template <class M, class S>
MASKATTN_INLINE Lanes<S> unless_zeroed(const M& mask, const InTile<S>& at, Lanes<S> x, S instead) {
  using L = Lanes<S>;
  if (Parts<M>::may_vanish) x = select(Parts<M>::factor(mask, at) == L(0), L(instead), x);
  if (Parts<M>::may_sink) x = select(Parts<M>::bias(mask, at) == L(-L::infinity), L(instead), x);
  return x;
}

/// The score plus the mask's bias, or minus infinity where the key is hidden. Such a key must stay out of the maximum,
/// or a large score of its own would flush the visible ones to zero. A negative mask has no meaning, and gives NaN.
template <class M, class S>
MASKATTN_INLINE Lanes<S> masked_score(const M& mask, const InTile<S>& at, Lanes<S> score, bool partial) {
  using L = Lanes<S>;
  score = score + Parts<M>::bias(mask, at);
  if (Parts<M>::may_vanish)
    score = select(Parts<M>::factor(mask, at) < L(0), L(std::numeric_limits<S>::quiet_NaN()), score);
  score = unless_zeroed(mask, at, score, -L::infinity);
  if (Parts<M>::has_predicate && partial) score = select(Parts<M>::keep(mask, at) == L(0), L(-L::infinity), score);
  return score;
}

/// The mask's factor times exp(shifted). A hidden key gives zero even if its factor is NaN.
template <class M, class S>
MASKATTN_INLINE Lanes<S> masked_weight(const M& mask, const InTile<S>& at, Lanes<S> shifted, bool partial) {
  using L = Lanes<S>;
  const L weight = exp(shifted) * Parts<M>::factor(mask, at);
  return partial ? select(shifted == L(-L::infinity), L(0), weight) : weight;
}

/// Subtracted from the scores before exp. It stays finite for a query that has seen no key yet.
template <class S>
MASKATTN_INLINE Lanes<S> finite_shift(Lanes<S> peak) {
  return select(peak == Lanes<S>(-Lanes<S>::infinity), Lanes<S>(0), peak);
}

/// One number for each query of a tile. Tiles of scores are stored key by key, as `tile_size` of these.
template <class T>
struct alignas(64) PerQueryOf : std::array<T, tile_size> {};

/// What the softmax keeps for a tile of queries while the keys pass by.
template <class S>
struct QueryState {
  using L = Lanes<S>;

  PerQueryOf<S> peak;      ///< The largest score.
  PerQueryOf<S> mass;      ///< Forward, the sum of weights relative to `peak`. Backward, one over it.
  PerQueryOf<S> extra;     ///< Forward, the factor by which earlier sums shrink. Backward, dy . y.
  PerQueryOf<S> last_key;  ///< The last position that a query may see. Lanes without a query see none.
  PerQueryOf<std::uint32_t> seeds;
  Dropout dropout;

  QueryState(const AttentionArguments<S>& call, const Region& region) : dropout(call.dropout) {
    for (Index i = 0; i < region.queries; i += L::width) {
      const L last = region.causal ? L::ramp(region.first.query + i) : L(L::infinity);
      select(L::first(region.queries - i), last, L(-L::infinity)).store(&last_key[i]);
      L(-L::infinity).store(&peak[i]);
      L(0).store(&mass[i]);
      L(0).store(&extra[i]);
    }
    if (!dropout.active()) return;
    seeds.fill(0);
    for (Index i = 0; i < region.queries; ++i) {
      seeds[i] = dropout.row_seed(call.queries.row_id(region.first.query_row + i), region.first.head);
    }
  }
};

/// Turns scores into weights that are not yet normalised, and updates the state.
template <class S, class M>
void softmax_forward(S* scores, QueryState<S>& state, const M& bound, const Region& tile, bool partial) {
  using L = Lanes<S>;
  const auto mask = stage<S, LaneAxis::queries>(bound, tile);
  const DropoutLanes<S> pattern(state.dropout);
  const bool drops = state.dropout.active();
  const bool crosses_diagonal = partial && tile.causal;
  const Index keys = tile.keys;
  const Index first_key = tile.first.key;

  for (Index i = 0; i < tile.queries; i += L::width) {
    const L last_key = L::load(&state.last_key[i]) - L(static_cast<S>(first_key));
    const L old_peak = L::load(&state.peak[i]);
    L peak = old_peak;
    for (Index j = 0; j < keys; ++j) {
      S* cell = scores + j * tile_size + i;
      L score = masked_score(mask, InTile<S>{i, j}, L::load(cell), partial);
      if (crosses_diagonal) score = select(L(static_cast<S>(j)) <= last_key, score, L(-L::infinity));
      score.store(cell);
      peak = larger(peak, score);
    }

    const L shift = finite_shift(peak);
    const L shrink = exp(old_peak - shift);
    L mass = L::load(&state.mass[i]) * shrink;
    for (Index j = 0; j < keys; ++j) {
      S* cell = scores + j * tile_size + i;
      const L weight = masked_weight(mask, InTile<S>{i, j}, L::load(cell) - shift, partial);
      mass = mass + weight;
      (drops ? weight * pattern.along_column(&state.seeds[i], first_key + j) : weight).store(cell);
    }
    peak.store(&state.peak[i]);
    mass.store(&state.mass[i]);
    shrink.store(&state.extra[i]);
  }
}

/// `weights` comes in as the scores and leaves as the weights, after dropout. `d_scores` comes in as the gradient of
/// those weights and leaves as `scale` times that of the scores. Adds to the gradients of the mask's leaves.
template <class S, class M>
void softmax_backward(S* weights, S* d_scores, S scale, const QueryState<S>& state, const M& bound, const Region& tile,
                      bool partial) {
  using L = Lanes<S>;
  auto mask = stage<S, LaneAxis::queries>(bound, tile, true);
  using Mask = Parts<decltype(mask)>;
  const DropoutLanes<S> pattern(state.dropout);
  const bool drops = state.dropout.active();
  const Region region = tile;

  for (Index j = 0; j < region.keys; ++j) {
    const L key(static_cast<S>(region.first.key + j));
    for (Index i = 0; i < region.queries; i += L::width) {
      InTile<S> at{i, j, key <= L::load(&state.last_key[i])};
      if (Mask::has_predicate && partial) at.visible = at.visible & (L(0) < Mask::keep(mask, at));

      const Index cell = j * tile_size + i;
      const L factor = Mask::factor(mask, at);
      L shifted = L::load(weights + cell) + Mask::bias(mask, at) - L::load(&state.peak[i]);
      // A key with factor 0 stayed out of the maximum, and so may lie far above it.
      if (Mask::may_vanish) shifted = select((factor == L(0)) & (L(60) < shifted), L(60), shifted);
      const L share = exp(shifted) * L::load(&state.mass[i]);
      L weight = share * factor;

      const L kept = drops ? pattern.along_column(&state.seeds[i], region.first.key + j) : L(1);
      const L surplus = L::load(d_scores + cell) * kept - L::load(&state.extra[i]);
      L d_score = weight * surplus;
      if (partial) {
        weight = select(at.visible, unless_zeroed(mask, at, weight, S{0}), L(0));
        d_score = select(at.visible, unless_zeroed(mask, at, d_score, S{0}), L(0));
      }
      Mask::backward(mask, at, d_score, share * surplus);
      (weight * kept).store(weights + cell);
      (d_score * L(scale)).store(d_scores + cell);
    }
  }
  for_each_leaf(mask, [](const auto& leaf) { leaf.flush(); });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
