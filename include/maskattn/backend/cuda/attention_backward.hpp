// FlashAttention's backward pass, as two launches of one kernel. Blocks that own queries compute dq and the mask's
// gradients; blocks that own keys compute dk and dv. Both recompute the weights, so no two blocks add to one row.
#pragma once

#include "maskattn/backend/cuda/mask_gradients.hpp"
#include "maskattn/backend/cuda/packing.hpp"
#include "maskattn/backend/regions.hpp"
#include "maskattn/mask/weighing.hpp"

namespace maskattn::detail::gpu {

/// A query's saved softmax statistics, and its dropout seed.
struct alignas(16) QueryStatistics {
  float shift;
  float inverse_mass;
  float baseline;  ///< FlashAttention's D, dy . y, less the log-sum-exp's gradient.
  std::uint32_t seed;
};

/// The scores are q . k, and the weights' gradients are dy . v. Below, "first" means q or k and "second" dy or v. "Own"
/// is the side that the block owns a tile of, and "other" the side that it loops over.
template <Side Own, class T, class M>
struct BackwardKernel {
  static constexpr bool owns_queries = Own == Side::queries;
  struct Shared {
    SharedTile<T> own_first;
    SharedTile<T> own_second;
    SharedTile<T> other_first;
    SharedTile<T> other_second;
    QueryStatistics statistics[tile_size];
    Region own;
    float mask[staged_floats<M>];
    ScratchRow spare[owns_queries && needs_scratch<M> && !std::same_as<T, float> ? tile_size : 1];

    /// Scratch for the mask's gradients at the end of a tile. In fp32 it reuses v's tile, which is then free.
    MASKATTN_DEVICE ScratchRow* scratch() {
      if constexpr (std::same_as<T, float>) return other_second.at;
      return spare;
    }
  };
  static constexpr int threads = tile_threads;
  static constexpr int resident_blocks = owns_queries ? resident_tiles<M> : 2;
  static constexpr std::size_t shared_bytes = sizeof(Shared);

  PackedCall<T> call;
  M bound;
  Heads<float> d_first;   ///< dq or dk. Without data if it is not wanted.
  Heads<float> d_second;  ///< dv, for keys.
  // The grid has a block for each of these tiles and chunks, and each head from `first_head` on.
  int first_tile;
  int tiles;
  int chunks;
  int first_head;

  MASKATTN_DEVICE int chunk() const { return block_index() / tiles % chunks; }
  MASKATTN_DEVICE bool computes_first() const { return d_first.data != nullptr && chunk() < call.k.chunks; }
  MASKATTN_DEVICE bool computes_second() const {
    return !owns_queries && d_second.data != nullptr && chunk() < call.v.chunks;
  }

  MASKATTN_DEVICE void operator()() const {
    Shared& shared = *shared_as<Shared>();
    const SequenceTable& side = owns_queries ? call.queries : call.keys;
    const int group = owns_queries ? 1 : call.k.group;
    Cells first;
    Cells second;
    for (int member = 0; member < group; ++member) {
      const int number = first_tile + block_index() % tiles;
      const int head = (first_head + block_index() / tiles / chunks) * group + member;
      if (member > 0) sync_block();
      publish(shared.own, stripe<Own>(whole_region(call, side.sequence_of(number), head), side.start_of(number)));
      walk_over(shared, first, second);
    }
    const auto own_rows = [&](const Heads<float>& x) {
      return owns_queries ? x.of_queries(shared.own) : x.of_keys(shared.own);
    };
    if (computes_first()) store_chunk(own_rows(d_first), chunk(), first, {call.scale, call.scale});
    if (computes_second()) store_chunk(own_rows(d_second), chunk(), second, {1, 1});
  }

  template <class Leaf>
  using Staged = std::conditional_t<owns_queries, LearningLeaf<Leaf>, StagedLeaf<Leaf>>;

  template <bool OfQueries>
  MASKATTN_DEVICE auto first_of(const Region& region) const {
    return OfQueries ? call.q.of_queries(region) : call.k.of_keys(region);
  }
  template <bool OfQueries>
  MASKATTN_DEVICE auto second_of(const Region& region) const {
    return OfQueries ? call.dy.of_queries(region) : call.v.of_keys(region);
  }

  /// Adds to the block's chunk of its rows' gradients, for one head of the queries.
  MASKATTN_DEVICE void walk_over(Shared& shared, Cells& first, Cells& second) const {
    const Region& own = shared.own;
    const bool warp_active = warp_has_rows(static_cast<int>(owns_queries ? own.queries : own.keys));
    auto mask = stage<Staged>(bound, shared.mask);
    Walk<Own, M> walk(bound, own);
    const auto own_first = [&] { return first_of<owns_queries>(own); };
    const auto own_second = [&] { return second_of<owns_queries>(own); };
    const auto other_first = [&] { return first_of<!owns_queries>(walk.tile()); };
    const auto other_second = [&] { return second_of<!owns_queries>(walk.tile()); };

    if (walk.has_next()) {
      shared.own_first.request(own_first());
      shared.other_first.request(first_of<!owns_queries>(walk.next()));
    }
    for (bool is_first_tile = true; walk.has_next(); is_first_tile = false) {
      walk.advance();
      fetch_leaves(mask, walk.tile());
      if (is_first_tile || !owns_queries) fetch_statistics(shared.statistics, walk.tile());
      wait_for_copies();
      sync_block();

      if (is_first_tile || call.v.chunks > 1) shared.own_second.request(own_second());
      shared.other_second.request(other_second());
      Cells weights =
          row_products(warp_active, call.k.chunks, shared.own_first, own_first, shared.other_first, other_first);
      wait_for_copies();
      sync_block();

      Cells d_scores =
          row_products(warp_active, call.v.chunks, shared.own_second, own_second, shared.other_second, other_second);
      if constexpr (owns_queries) for_each_leaf(mask, [](auto& leaf) { leaf.begin_tile(); });
      if (warp_active) differentiate(weights, d_scores, mask, shared.statistics, walk.tile());
      if (call.k.chunks > 1 || (call.v.chunks > 1 && computes_second())) {
        // The products have left the tiles at their last chunk, but the sums need the block's own.
        sync_block();
        if (computes_first()) shared.other_first.request(other_first(), chunk());
        if (computes_second()) shared.other_second.request(other_second(), chunk());
        wait_for_copies();
        sync_block();
      }
      if (warp_active && computes_first()) add_weighted_rows(first, d_scores, shared.other_first);
      sync_block();

      // Prefetch the next tile's q or k: the rest of this tile does not read them.
      if (walk.has_next()) {
        if (call.k.chunks > 1) shared.own_first.request(own_first());
        shared.other_first.request(first_of<!owns_queries>(walk.next()));
      }
      if constexpr (owns_queries) {
        bool used = false;
        const auto end_tile = [&](auto& leaf) { leaf.end_tile(walk.tile(), shared.scratch(), used); };
        if (chunk() == 0) for_each_leaf(mask, end_tile);
      } else if (warp_active && computes_second()) {
        add_weighted_rows(second, weights, shared.other_second);
      }
    }
    if constexpr (owns_queries) {
      if (chunk() == 0) for_each_leaf(mask, [&](auto& leaf) { leaf.end_walk(own); });
    }
  }

  MASKATTN_DEVICE void fetch_statistics(QueryStatistics* statistics, const Region& tile) const {
    const int query = thread_index();
    if (query >= tile_size) return;
    const Site at = tile.at(std::min<Index>(query, tile.queries - 1), 0);
    const float baseline = call.dy.note(at.head, at.query_row);
    // A dy that is not finite was packed as zero, and must still reach dv.
    statistics[query] = {call.shift(at.head, at.query_row), call.inverse_mass(at.head, at.query_row) + 0 * baseline,
                         baseline, call.dropout.seed(call.queries, at.query_row, at.head)};
  }

  /// A bit mask of this thread's cells that pass `test`. Most tiles skip the loop. Unrolling it would spill registers.
  template <class Test>
  static MASKATTN_DEVICE std::uint32_t cells_where(bool possible, const Test& test) {
    std::uint32_t cells = 0;
    if (possible) {
      MASKATTN_ROLLED for (int cell = 0; cell < Cells::count; ++cell) cells |=
          test(InTile::of<Own>(cell)) ? 1U << cell : 0;
    }
    return cells;
  }

  /// `weights` comes in as q . k and leaves as the weights, after dropout. `d_scores` comes in as dy . v and leaves as
  /// the gradient of the scores.
  template <class Mask>
  MASKATTN_DEVICE void differentiate(Cells& weights, Cells& d_scores, Mask& mask, const QueryStatistics* statistics,
                                     const Region& tile) const {
    const Edges edges(tile);
    const std::uint32_t outside = cells_where(edges.cut_keys() || edges.queries < tile_size,
                                              [&](const InTile& at) { return !edges.contain(at.query, at.key); });
    const std::uint32_t dropped = cells_where(call.dropout.active, [&](const InTile& at) {
      return call.dropout.drops(statistics[at.query].seed, tile.first.key + at.key);
    });
    MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
      const InTile place = InTile::of<Own>(cell);
      const QueryStatistics query = statistics[place.query];
      const InTile at = place.hiding((outside >> cell & 1) != 0 || query.baseline == unused);
      const float factor = (dropped >> cell & 1) != 0 ? 0 : call.dropout.scale;
      const float score = rounded_product(weights[cell], call.scale);  // as it was when the shift was found
      const auto pair = masked_softmax_backward<true, Mask, InTile, FastLane>(
          mask, at, score, query.shift, query.inverse_mass, d_scores[cell] * factor - query.baseline);
      weights[cell] = pair.weight.number * factor;
      d_scores[cell] = pair.d_score.number;
    }
  }
};

/// One launch, unless the blocks of several sequences or heads would add to one element of a dense bias's gradient.
template <class T, class M>
void differentiate_queries(const Sequences& queries, const PackedCall<T>& call, const M& mask, const Heads<float>& dq) {
  MaskGradients gradients(queries.count(), call.heads);
  const auto learned = gradients.attach(mask);
  if (dq.data == nullptr && !gradients.wanted()) return;
  using Blocks = BackwardKernel<Side::queries, T, std::remove_const_t<decltype(learned)>>;
  const int chunks = dq.data != nullptr ? call.q.chunks : 1;
  const Sharing serial_axes = gradients.serial_axes();
  const int heads = serial_axes.heads ? 1 : static_cast<int>(call.heads);
  for (int i = 0, first_tile = 0; first_tile < call.queries.tiles; ++i) {
    const auto tiles =
        static_cast<int>(serial_axes.sequences ? ceil_div(queries.length(i), tile_size) : call.queries.tiles);
    for (int head = 0; head < call.heads; head += heads) {
      launch("attention's adjoint", Index{heads} * tiles * chunks,
             Blocks{call, learned, dq, {}, first_tile, tiles, chunks, head});
    }
    first_tile += tiles;
  }
  gradients.finish<float>();
}

template <class T, class M>
void attend_backward(const AttentionArguments<float>& arguments, const M& mask, const AttentionGradients<float>& d) {
  const Packing<T> packing(arguments, d);
  const PackedCall<T>& call = packing.call();
  differentiate_queries(arguments.queries, call, mask, d.q);
  const int chunks = std::max(d.k.data != nullptr ? call.k.chunks : 0, d.v.data != nullptr ? call.v.chunks : 0);
  launch("attention's adjoint", call.keys.tiles * chunks * (call.heads / call.k.group),
         BackwardKernel<Side::keys, T, M>{call, mask, d.k, d.v, 0, static_cast<int>(call.keys.tiles), chunks, 0});
}

}  // namespace maskattn::detail::gpu
