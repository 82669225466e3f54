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
MASKATTN_INLINE Lanes<S> masked_score(const M& mask, const InTile<S>& at, Lanes<S> score) {
  using L = Lanes<S>;
  score = score + Parts<M>::bias(mask, at);
  if constexpr (Parts<M>::may_vanish) {
    score = select(Parts<M>::factor(mask, at) < L(0), L(std::numeric_limits<S>::quiet_NaN()), score);
  }
  score = unless_zeroed(mask, at, score, -L::infinity);
  if constexpr (Parts<M>::has_predicate) score = select(Parts<M>::keep(mask, at) == L(0), L(-L::infinity), score);
  return score;
}

/// The mask's factor times exp(shifted). A hidden key gives zero even if its factor is NaN.
template <class M, class S>
MASKATTN_INLINE Lanes<S> masked_weight(const M& mask, const InTile<S>& at, Lanes<S> shifted) {
  using L = Lanes<S>;
  return select(shifted == L(-L::infinity), L(0), exp(shifted) * Parts<M>::factor(mask, at));
}

/// Subtracted from the scores before exp. It stays finite for a query that has seen no key yet.
template <class S>
MASKATTN_INLINE Lanes<S> finite_shift(Lanes<S> peak) {
  return select(peak == Lanes<S>(-Lanes<S>::infinity), Lanes<S>(0), peak);
}

/// One number for each query of a tile. Tiles of scores are stored key by key, with the queries adjacent.
template <class T>
struct alignas(64) PerQueryOf : std::array<T, tile_size> {};

/// What the softmax keeps for a tile of queries while the keys pass by.
template <class S>
struct QueryState {
  using L = Lanes<S>;

  /// A score may lie this far above `peak` before that is raised, so earlier sums seldom need to shrink.
  static constexpr S headroom = 8;

  PerQueryOf<S> peak;      ///< The largest score, to within the headroom.
  PerQueryOf<S> mass;      ///< Forward, the sum of weights relative to `peak`. Backward, one over it.
  PerQueryOf<S> extra;     ///< Forward, the factor by which earlier sums shrink. Backward, dy . y.
  PerQueryOf<S> last_key;  ///< The last position that a query may see. Lanes without a query see none.
  PerQueryOf<std::uint32_t> seeds;
  Dropout dropout;
  Index first_row;

  QueryState(const AttentionArguments<S>& call, const Region& region)
      : dropout(call.dropout), first_row(region.first.query_row) {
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
      seeds[i] = dropout.row_seed(call.queries.row_id(first_row + i), region.first.head);
    }
  }

  /// Where a tile, or a strip of one, begins among these queries.
  Index place(const Region& tile) const { return tile.first.query_row - first_row; }

  /// Whether the softmax of a tile needs no guards, as it hides nothing and drops nothing.
  bool clear(const Tile& tile) const { return !tile.partial && !dropout.active(); }
};

/// Turns scores into weights that are not yet normalised, and updates the state.
template <bool Guarded, class S, class M>
void softmax_forward(S* scores, QueryState<S>& state, const M& bound, const Region& tile) {
  using L = Lanes<S>;
  const auto mask = stage<S, LaneAxis::queries>(bound, tile);
  using Mask = Parts<std::remove_const_t<decltype(mask)>>;
  const DropoutLanes<S> pattern(state.dropout);
  const bool drops = Guarded && state.dropout.active();
  const bool causal = Guarded && tile.causal;
  const Index keys = tile.keys;
  const Index first_key = tile.first.key;

  for (Index i = 0, n = state.place(tile); i < tile.queries; i += L::width, n += L::width) {
    const L last_key = L::load(&state.last_key[n]) - L(static_cast<S>(first_key));
    const L old_peak = L::load(&state.peak[n]);
    L highest = old_peak;
    for (Index j = 0; j < keys; ++j) {
      S* cell = scores + j * tile_stride + i;
      const InTile<S> at{i, j};
      L score = Guarded ? masked_score(mask, at, L::load(cell)) : L::load(cell) + Mask::bias(mask, at);
      if (causal) score = select(L(static_cast<S>(j)) <= last_key, score, L(-L::infinity));
      score.store(cell);
      highest = larger(highest, score);
    }

    const L peak = select(old_peak + L(state.headroom) < highest, highest, old_peak);
    const L shift = finite_shift(peak);
    const L shrink = select(old_peak == L(-L::infinity), L(1), exp(old_peak - shift));
    L mass = L::load(&state.mass[n]) * shrink;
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
    shrink.store(&state.extra[n]);
  }
}

/// `weights` comes in as the scores and leaves as the weights, after dropout. `d_scores` comes in as the gradient of
/// those weights and leaves as `scale` times that of the scores. Adds to the gradients of the mask's leaves.
template <bool Guarded, class S, class M>
void softmax_backward(S* weights, S* d_scores, S scale, const QueryState<S>& state, const M& bound,
                      const Region& tile) {
  using L = Lanes<S>;
  auto mask = stage<S, LaneAxis::queries>(bound, tile, true);
  using Mask = Parts<decltype(mask)>;
  const DropoutLanes<S> pattern(state.dropout);
  const bool drops = Guarded && state.dropout.active();
  const Region region = tile;
  const Index place = state.place(tile);

  for (Index j = 0; j < region.keys; ++j) {
    const L key(static_cast<S>(region.first.key + j));
    for (Index i = 0, n = place; i < region.queries; i += L::width, n += L::width) {
      InTile<S> at{i, j, key <= L::load(&state.last_key[n])};
      const Index cell = j * tile_stride + i;
      const L factor = Mask::factor(mask, at);
      L shifted = L::load(weights + cell) + Mask::bias(mask, at) - L::load(&state.peak[n]);
      // A key with factor 0 stayed out of the maximum, and so may lie far above it.
      if (Guarded && Mask::may_vanish) shifted = select((factor == L(0)) & (L(60) < shifted), L(60), shifted);
      const L share = exp(shifted) * L::load(&state.mass[n]);
      L weight = share * factor;

      const L kept = drops ? pattern.along_column(&state.seeds[n], region.first.key + j) : L(1);
      const L surplus = L::load(d_scores + cell) * kept - L::load(&state.extra[n]);
      L d_score = weight * surplus;
      if constexpr (Guarded) {
        if (Mask::has_predicate) at.visible = at.visible & (L(0) < Mask::keep(mask, at));
        weight = select(at.visible, unless_zeroed(mask, at, weight, S{0}), L(0));
        d_score = select(at.visible, unless_zeroed(mask, at, d_score, S{0}), L(0));
      }
      Mask::backward(mask, at, d_score, share * surplus);
      (weight * kept).store(weights + cell);
      (d_score * L(scale)).store(d_scores + cell);
    }
  }
  for_each_leaf(mask, [](auto& leaf) { leaf.flush(); });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
