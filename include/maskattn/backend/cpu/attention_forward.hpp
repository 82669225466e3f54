// Fused attention, forward, as in FlashAttention (Dao et al. 2022): a tile of queries meets each tile of keys under an
// online softmax, and no T x T matrix ever exists.
#pragma once

#include "maskattn/backend/cpu/attention_products.hpp"
#include "maskattn/backend/cpu/attention_step.hpp"
#include "maskattn/backend/cpu/attention_tiles.hpp"
#include "maskattn/backend/cpu/softmax.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
using ForwardSoftmax = FunctionRef<void(S* scores, ForwardState<S>& state, const Tile& tile)>;

template <class S>
struct ForwardPass {
  using L = Lanes<S>;
  enum class Buffer { q_transposed, scores, sums, v, count };
  using Work = Workspace<S, Buffer>;

  const AttentionArguments<S>& call;
  FindTiles find_tiles;
  ForwardSoftmax<S> softmax;
  bool unmasked = false;

  /// Writes y and the statistics of one tile of queries.
  void attend(const QueryTile& now, const QueryTile& next, Work& work) const {
    const Region& region = now.region;
    const bool plain = unmasked && !call.dropout.active() && call.k.col_stride == 1 && call.v.col_stride == 1;
    if (plain && work.has_lone_query(region)) return attend_alone(region, work);
    const Rows<S> queries = transposed_queries(region, work);
    S* scores = work[Buffer::scores];
    const MatrixView<S> sums{work[Buffer::sums], region.queries, call.v.width, round_up(call.v.width, L::width)};
    ForwardState<S> state(call, region);
    work.ahead.clear();
    work.ahead.add(call.q.of_queries(next.region));
    work.ahead.add(call.y.of_queries(region));

    Write write = begin_sum(sums, now.first_tile_has_every_query());
    for (const Tile& tile : now.tiles) {
      if (const Tile* later = now.after(tile, next)) {
        work.ahead.add(call.v.of_keys(*later));
        work.ahead.add(call.k.of_keys(*later));
      }
      const Index place = state.place(tile);
      work.score(scores, tile, call.k.of_keys(tile), queries.from(0, place));
      softmax(scores, state, tile);
      for (Index i = place; i < place + tile.queries; ++i) {
        if (state.rescale[i] != 1) scale_row(sums.row(i), sums.row(i), state.rescale[i], sums.cols);
      }
      work.weighted_sum(sums.block(place, 0, tile.queries, sums.cols), std::exchange(write, Write::add), tile,
                        {scores, tile.queries, tile.keys, 1, tile_stride},
                        right_hand_side(call.v.of_keys(tile), work[Buffer::v]));
    }

    const PerQueryOf<S> inverse = state.inverse_mass(region.queries);
    const MatrixView<S> y = call.y.of_queries(region);
    for (Index i = 0; i < region.queries; ++i) scale_row(y.row(i), sums.row(i), inverse[i], y.cols);
    const Statistics<S> saved(call, region);
    for (Index i = 0; i < region.queries; i += L::width) {
      finite_shift(L::load(&state.peak[i])).store(saved.shift + i, region.queries - i);
      L::load(&inverse[i]).store(saved.inverse_mass + i, region.queries - i);
    }
  }

  /// Writes the weights of one tile of queries to y. The first round finds the peaks, which the second then keeps.
  void weigh(const QueryTile& now, const QueryTile& /*next*/, Work& work) const {
    const Region& region = now.region;
    const Rows<S> queries = transposed_queries(region, work);
    S* scores = work[Buffer::scores];
    ForwardState<S> state(call, region);
    const auto weigh_tile = [&](const Tile& tile) {
      work.score(scores, tile, call.k.of_keys(tile), queries.from(0, state.place(tile)));
      softmax(scores, state, tile);
    };
    std::ranges::for_each(now.tiles, weigh_tile);
    const PerQueryOf<S> inverse = state.inverse_mass(region.queries);
    for (const Tile& tile : now.tiles) {
      weigh_tile(tile);
      const MatrixView<S> out = call.y.of_queries(tile);
      for (Index i = 0; i < tile.queries; ++i) {
        for (Index j = 0; j < tile.keys; ++j) {
          out(i, tile.first.key + j) = scores[j * tile_stride + i] * inverse[state.place(tile) + i];
        }
      }
    }
  }

  /// Runs one of the above for every tile of queries, of every sequence and head.
  void run(void (ForwardPass::*step)(const QueryTile&, const QueryTile&, Work&) const) const {
    share_query_tiles(call, [&](std::span<const Region> regions) {
      Work work(call);
      for_each_query_tile(regions, find_tiles,
                          [&](const auto& now, const auto& next) { (this->*step)(now, next, work); });
    });
  }

 private:
  /// With the keys along the lanes, as in decoding. q is scaled first, so the backward pass finds the same scores.
  void attend_alone(const Region& region, const Work& work) const {
    const S* q = copy_rows(work[Buffer::q_transposed], 0, call.q.of_queries(region), call.scale).data;
    const auto [peak, mass] = attend_lone_query<S>(call.y.of_queries(region).data, q, 1, call, mask::full, region);
    const Statistics<S> saved(call, region);
    *saved.shift = finite_shift(L(peak)).front();
    *saved.inverse_mass = mass == 0 ? 0 : 1 / mass;
  }

  Rows<S> transposed_queries(const Region& region, const Work& work) const {
    return copy_rows(work[Buffer::q_transposed], tile_size, call.q.of_queries(region).transposed(), call.scale);
  }
};

template <class S>
void attend_tiles(const AttentionArguments<S>& call, FindTiles find_tiles, ForwardSoftmax<S> softmax, bool unmasked) {
  ForwardPass<S>{call, find_tiles, softmax, unmasked}.run(&ForwardPass<S>::attend);
}

template <class S>
void weigh_tiles(const AttentionArguments<S>& call, FindTiles find_tiles, ForwardSoftmax<S> softmax) {
  ForwardPass<S>{call, find_tiles, softmax}.run(&ForwardPass<S>::weigh);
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
  attend_tiles<S>(call, tile_finder(call, mask), forward_softmax<S>(mask), std::same_as<const M, decltype(mask::full)>);
}

template <class S, class M>
void weigh(const AttentionArguments<S>& call, const M& mask) {
  weigh_tiles<S>(call, tile_finder(call, mask), forward_softmax<S>(mask));
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
