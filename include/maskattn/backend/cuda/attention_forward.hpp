// FlashAttention's forward pass: each block takes a tile of queries through the visible tiles of keys.
#pragma once

#include "maskattn/backend/cuda/packing.hpp"
#include "maskattn/backend/cuda/staging.hpp"
#include "maskattn/backend/regions.hpp"
#include "maskattn/mask/weighing.hpp"

namespace maskattn::detail::gpu {

/// The online softmax of a thread's two queries: the running maximum (`peak`) and sum (`mass`).
struct OnlineSoftmax {
  float peak[2] = {-infinity, -infinity};
  float mass[2] = {};  ///< Over this thread's keys only, relative to the peak.

  /// Replaces scores by unnormalised weights, and rescales the sums of earlier tiles. The mass adds up the weights
  /// after rounding to T, as the product sees them. Otherwise y is not a true weighted mean of the values, and the
  /// backward pass, which subtracts it from them, loses most of its digits where one key dominates.
  template <class T, class Mask>
  MASKATTN_DEVICE void weigh(Cells& scores, Cells& sums, const Mask& mask, const Edges& edges) {
    MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
      scores[cell] = masked_score(mask, InTile::of<Side::queries>(cell), FastLane(scores[cell])).number;
    }
    if (edges.cut_keys()) {
      MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
        if (!edges.contain(Cells::row(cell), Cells::col(cell))) scores[cell] = -infinity;
      }
    }

    float highest[2] = {peak[0], peak[1]};
    MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
      highest[Cells::half(cell)] = Larger{}(highest[Cells::half(cell)], scores[cell]);
    }
    float rescale[2];
    MASKATTN_UNROLL for (int half = 0; half < 2; ++half) {
      const float before = peak[half];
      peak[half] = warp_reduce<4>(highest[half], Larger{});
      rescale[half] = FastMath::exp(before - shift(half));
      mass[half] *= rescale[half];
    }

    const auto weight = [&](int cell) {
      return masked_weight(mask, InTile::of<Side::queries>(cell), FastLane(scores[cell] - shift(Cells::half(cell))))
          .number;
    };
    MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; cell += 2) {
      const auto rounded = Pair<T>::of(weight(cell), weight(cell + 1));
      scores[cell] = rounded.first();
      scores[cell + 1] = rounded.second();
      mass[Cells::half(cell)] += scores[cell] + scores[cell + 1];
    }
    MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) sums[cell] *= rescale[Cells::half(cell)];
  }

  MASKATTN_DEVICE float shift(int half) const { return finite_shift(FastLane(peak[half])).number; }
};

/// A block for each tile of queries, head and chunk of v's columns. Each product overlaps the other's loads.
template <class T, class M>
struct ForwardKernel {
  struct Shared {
    SharedTile<T> q;
    SharedTile<T> k;
    SharedTile<T> v;
    Region own;
    float key_notes[tile_size];
    float mask[staged_floats<M>];
  };
  static constexpr int threads = tile_threads;
  static constexpr int resident_blocks = resident_tiles<M>;
  static constexpr std::size_t shared_bytes = sizeof(Shared);

  PackedCall<T> call;
  M bound;
  Heads<float> y;

  Index blocks() const { return call.queries.tiles * call.heads * call.v.chunks; }

  MASKATTN_DEVICE void operator()() const {
    const auto tiles = static_cast<int>(call.queries.tiles);
    const int number = block_index() % tiles;
    const int head = block_index() / tiles / call.v.chunks;
    const int chunk = block_index() / tiles % call.v.chunks;
    Shared& shared = *shared_as<Shared>();
    const Region& own = shared.own;
    publish(shared.own, stripe<Side::queries>(whole_region(call, call.queries.sequence_of(number), head),
                                              call.queries.start_of(number)));
    const bool warp_active = warp_has_rows(static_cast<int>(own.queries));
    const auto mask = stage(bound, shared.mask);
    std::uint32_t seeds[2];
    MASKATTN_UNROLL for (int half = 0; half < 2; ++half) {
      const Index row = own.first.query_row + std::min<Index>(Cells::row_of_half(half), own.queries - 1);
      seeds[half] = call.dropout.seed(call.queries, row, head);
    }

    Cells sums;
    OnlineSoftmax softmax;
    Walk<Side::queries, M> walk(bound, own);
    const auto queries = [&] { return call.q.of_queries(own); };
    const auto keys = [&] { return call.k.of_keys(walk.tile()); };
    if (walk.has_next()) {
      shared.q.request(queries());
      shared.k.request(call.k.of_keys(walk.next()));
    }
    while (walk.has_next()) {
      walk.advance();
      fetch_leaves(mask, walk.tile());
      fetch_notes(shared.key_notes, walk.tile());
      wait_for_copies();
      sync_block();

      shared.v.request(call.v.of_keys(walk.tile()), chunk);
      Cells weights = row_products(warp_active, call.q.chunks, shared.q, queries, shared.k, keys);
      if (warp_active) {
        MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
          weights[cell] = weights[cell] * call.scale + shared.key_notes[Cells::col(cell)];
        }
        softmax.weigh<T>(weights, sums, mask, Edges(walk.tile()));
        if (call.dropout.active) drop(weights, seeds, walk.number() * tile_size);
      }
      wait_for_copies();
      sync_block();

      if (walk.has_next()) {
        if (call.q.chunks > 1) shared.q.request(queries());
        shared.k.request(call.k.of_keys(walk.next()));
      }
      if (warp_active) add_weighted_rows(sums, weights, shared.v);
    }
    finish(own, chunk, sums, softmax);
  }

  MASKATTN_DEVICE void fetch_notes(float* notes, const Region& tile) const {
    if (const int key = thread_index(); key < tile_size) {
      const Site at = tile.at(0, key);
      notes[key] = key < tile.keys ? call.k.note(at.head, at.key_row) + call.v.note(at.head, at.key_row) : 0;
    }
  }

  /// Only zeroes the dropped weights. `finish` applies dropout's scale, so that the others are not rounded again.
  MASKATTN_DEVICE void drop(Cells& weights, const std::uint32_t (&seeds)[2], int first_key) const {
    MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
      if (call.dropout.drops(seeds[Cells::half(cell)], first_key + Cells::col(cell))) weights[cell] = 0;
    }
  }

  /// Writes y and the statistics. A query that saw no key gets zeros.
  MASKATTN_DEVICE void finish(const Region& own, int chunk, const Cells& sums, const OnlineSoftmax& softmax) const {
    float factors[2] = {};
    MASKATTN_UNROLL for (int half = 0; half < 2; ++half) {
      const float mass = warp_reduce<4>(softmax.mass[half], Sum{});
      if (Cells::row_of_half(half) >= own.queries) continue;
      const Site at = own.at(Cells::row_of_half(half), 0);
      const auto row = call.denominator.finish(at.head, FastLane(softmax.peak[half]), FastLane(mass));
      const float note = mass != 0 ? call.q.note(at.head, at.query_row) : 0;
      factors[half] = (row.of_sums.number + note) * call.dropout.scale;
      if (chunk > 0 || lane_index() % 4 > 0) continue;
      call.shift(at.head, at.query_row) = row.shift.number;
      call.inverse_mass(at.head, at.query_row) = row.inverse_mass.number + note;
    }
    store_chunk(y.of_queries(own), chunk, sums, factors);
  }
};

template <class T, class M>
void attend(const AttentionArguments<float>& call, const M& mask) {
  const Packing<T> packing(call);
  const ForwardKernel<T, M> kernel{packing.call(), mask, call.y};
  launch("attention", kernel.blocks(), kernel);
}

}  // namespace maskattn::detail::gpu
