// Fused attention, forward, as in FlashAttention (Dao et al. 2022): a tile of queries meets each tile of keys under an
// online softmax, and no T x T matrix ever exists.
#pragma once

#include <optional>

#include "maskattn/backend/cpu/attention_products.hpp"
#include "maskattn/backend/cpu/attention_tiles.hpp"
#include "maskattn/backend/cpu/softmax.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
using ForwardSoftmax = FunctionRef<void(S* scores, ForwardState<S>& state, const Tile& tile)>;

template <class S>
class ForwardPass {
 public:
  ForwardPass(const AttentionArguments<S>& call, const TileSearch<S>& search, ForwardSoftmax<S> softmax)
      : call_(call), search_(search), softmax_(softmax) {
    if (search.may_fade) norms_.emplace(call);
  }

  /// Writes y and the statistics of some tiles of queries.
  void attend(std::span<const Region> regions) const {
    Work work(call_, wanted_cpu_precision());
    const auto find = [&](QueryTile& queries) {
      if (!search_.may_fade) return search_.find(queries.region, queries.tiles);
      const Region first = search_.first_keys(queries.region);
      queries.searched = {first.first.key, first.first.key + first.keys};
      search_.find(first, queries.tiles);
    };
    for_each_query_tile(regions, find, [&](QueryTile& now, const QueryTile& next) { attend(now, next, work); });
  }

  /// Writes their weights to y, however small. The first round finds the peaks, which the second then keeps.
  void weigh(std::span<const Region> regions) const {
    Work work(call_, wanted_cpu_precision());
    S* scores = work[Buffer::scores];
    for (const Region& region : regions) {
      Tiles tiles;
      search_.find(region, tiles);
      const RightFactor<S> queries = transposed_queries(region, work);
      ForwardState<S> state(call_, region);
      for (const Tile& tile : tiles) weigh_tile(tile, queries, state, work);
      const PerQueryOf<S> factors = state.finish(call_, region);
      for (const Tile& tile : tiles) {
        weigh_tile(tile, queries, state, work);
        const MatrixView<S> out = call_.y.of_queries(tile);
        for (Index i = 0; i < tile.queries; ++i) {
          for (Index j = 0; j < tile.keys; ++j) {
            out(i, tile.first.key + j) = scores[j * tile_stride + i] * factors[state.place(tile) + i];
          }
        }
      }
    }
  }

 private:
  using L = Lanes<S>;
  enum class Buffer { q_transposed, scores, sums, v, count };
  using Work = Workspace<S, Buffer>;

  void attend(QueryTile& now, const QueryTile& next, Work& work) const {
    const Region& region = now.region;
    const RightFactor<S> queries = transposed_queries(region, work);
    const MatrixView<S> sums{work[Buffer::sums], region.queries, call_.v.width, round_up(call_.v.width, L::width)};
    ForwardState<S> state(call_, region);
    work.ahead.clear();
    work.ahead.add(call_.q.of_queries(next.region));
    work.ahead.add(call_.y.of_queries(region));

    Write write = begin_sum(sums, now.first_tile_has_every_query());
    std::size_t done = 0;
    do {
      for (const Tile& tile : std::span(now.tiles).subspan(done)) {
        if (const Tile* later = now.after(tile, next)) {
          work.ahead.add(call_.v.of_keys(*later));
          work.ahead.add(call_.k.of_keys(*later));
        }
        weigh_tile(tile, queries, state, work);
        add_values(sums, std::exchange(write, Write::add), tile, state, work);
      }
      done = now.tiles.size();
    } while (search_further(now, state, sums));

    const PerQueryOf<S> factors = state.finish(call_, region);
    const MatrixView<S> y = call_.y.of_queries(region);
    for (Index i = 0; i < region.queries; ++i) scale_row(y.row(i), sums.row(i), factors[i], y.cols);
    if (call_.computed_pairs != nullptr) *call_.computed_pairs += now.pairs();
  }

  void weigh_tile(const Tile& tile, RightFactor<S> queries, ForwardState<S>& state, Work& work) const {
    work.score(work[Buffer::scores], tile, call_.k.of_keys(tile), queries.from(0, state.place(tile)));
    softmax_(work[Buffer::scores], state, tile);
  }

  void add_values(MatrixView<S> sums, Write write, const Tile& tile, ForwardState<S>& state, Work& work) const {
    const Index place = state.place(tile);
    for (Index i = place; i < place + tile.queries; ++i) {
      if (state.rescale[i] != 1) scale_row(sums.row(i), sums.row(i), state.rescale[i], sums.cols);
    }
    if (work.in_bf16(tile)) count_rounding(work[Buffer::scores], &state.mass[place], tile);
    work.weighted_sum(sums.block(place, 0, tile.queries, sums.cols), write, tile,
                      {work[Buffer::scores], tile.queries, tile.keys, 1, tile_stride},
                      {right_hand_side(call_.v.of_keys(tile), work[Buffer::v])});
  }

  /// Makes the mass that of the weights as the product sees them. Otherwise y is not a true weighted mean of the
  /// values, and the backward pass, which subtracts it from them, loses most of its digits where one key dominates.
  static void count_rounding([[maybe_unused]] const S* weights, [[maybe_unused]] S* mass,
                             [[maybe_unused]] const Region& tile) {
    if constexpr (std::same_as<S, float>) {
      for (Index i = 0; i < tile.queries; i += L::width) {
        L added(0);
        for (Index j = 0; j < tile.keys; ++j) {
          const L weight = L::load(weights + j * tile_stride + i);
          added = added + (rounded_to_bf16(weight) - weight);
        }
        (L::load(mass + i) + added).store(mass + i);
      }
    }
  }

  /// Lists the tiles that can still matter, given the sums so far. Returns false once all keys have been searched.
  bool search_further(QueryTile& now, const ForwardState<S>& state, MatrixView<const S> sums) const {
    const Region& region = now.region;
    if (now.searched.size() == region.keys) return false;
    const Cutoff<S> cutoff(call_, *norms_, Pass::forward, region, state.peak.data(), state.mass.data(), sums);
    // A query that has seen no key yet rules nothing out, so the tiles to either side come first.
    const bool too_soon = cutoff.limit() == -Interval::infinity && now.searched.size() <= tile_size;
    const Index reach = too_soon ? tile_size : region.keys;
    const KeyRange met = now.searched;
    now.searched = {std::max<Index>(met.begin - reach, 0), std::min(met.end + reach, region.keys)};
    search_.find_weighty(region, {{now.searched.begin, met.begin}, {met.end, now.searched.end}}, cutoff, now.tiles);
    return true;
  }

  RightFactor<S> transposed_queries(const Region& region, const Work& work) const {
    const Rows<S> q =
        copy_rows(work[Buffer::q_transposed], tile_size, call_.q.of_queries(region).transposed(), call_.scale);
    return work.shared_factor(region, q, call_.q.width, region.queries, Buffer::q_transposed);
  }

  const AttentionArguments<S>& call_;
  const TileSearch<S>& search_;
  ForwardSoftmax<S> softmax_;
  std::optional<KeyNorms<S>> norms_;
};

/// Whether a sequence goes to the kernel for few queries, which has no dropout.
template <class S>
bool skips_tiling(const AttentionArguments<S>& call, Index sequence) {
  return has_few_queries(call, sequence) && !call.dropout.active() && call.k.col_stride == 1 && call.v.col_stride == 1;
}

template <class S>
void attend_tiles(const AttentionArguments<S>& call, const TileSearch<S>& search, ForwardSoftmax<S> softmax,
                  const LoneMask<S>& lone_mask) {
  PoolVector<Region> few;
  for (Index i = 0; i < call.queries.count(); ++i) {
    if (skips_tiling(call, i)) few.push_back(whole_region(call, i, 0));
  }
  attend_few<S>(call, few, call.y, lone_mask, false);
  if (std::ssize(few) == call.queries.count()) return;
  const ForwardPass<S> pass(call, search, softmax);
  const auto attend = [&](std::span<const Region> regions) { pass.attend(regions); };
  share_query_tiles(call, attend, skips_tiling<S>);
}

template <class S>
void weigh_tiles(const AttentionArguments<S>& call, const TileSearch<S>& search, ForwardSoftmax<S> softmax) {
  const ForwardPass<S> pass(call, search, softmax);
  share_query_tiles(call, [&](std::span<const Region> regions) { pass.weigh(regions); });
}

template <class S, class M>
auto forward_softmax(const M& mask) {
  return [&mask, soft = Parts<M>::soft(mask)](S* scores, ForwardState<S>& state, const Tile& tile) {
    if (state.clear(tile)) {
      softmax_forward<false>(scores, state, soft, tile);
    } else {
      softmax_forward<true>(scores, state, mask, tile);
    }
  };
}

template <class S, class M>
void attend(const AttentionArguments<S>& call, const M& mask) {
  attend_tiles<S>(call, MaskedTileSearch<Pass::forward, S, M>(call, mask), forward_softmax<S>(mask),
                  LoneMaskOf<S, M>(mask));
}

template <class S, class M>
void weigh(const AttentionArguments<S>& call, const M& mask) {
  weigh_tiles<S>(call, MaskedTileSearch<Pass::forward, S, M>(call, mask), forward_softmax<S>(mask));
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
