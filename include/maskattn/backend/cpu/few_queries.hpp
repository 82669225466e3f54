// Attention of a few queries on many keys, as in decoding. Keys run along the lanes. The heads that share a tile of
// keys take turns on it while it is in the cache, and runs of keys are attended apart and then merged, as in
// Flash-Decoding (Dao et al. 2023), so that threads can share one long context.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "maskattn/backend/cpu/key_rows.hpp"
#include "maskattn/backend/cpu/lone_softmax.hpp"
#include "maskattn/backend/cpu/query_state.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Whether a sequence's scores are computed query by query. So few would leave most of the microkernel's lanes idle.
template <class S>
bool has_few_queries(const AttentionArguments<S>& call, Index sequence) {
  const Index queries = call.queries.length(sequence);
  return queries >= 1 && queries <= 4 && call.keys.length(sequence) >= queries * Lanes<S>::width;
}

/// A "bundle" is a sequence's queries in all the heads that share one head of keys, and a "row" one of those queries in
/// one head. A row's bits depend on neither the other rows nor the threads.
template <class S>
class FewQueries {
 public:
  /// k and v have adjacent columns, and are in bf16 if `bf16` is set.
  FewQueries(const AttentionInputs<S>& call, const Heads<S>& y, const LoneMask<S>& mask, bool bf16)
      : call_(call), y_(y), mask_(mask), bf16_(bf16), key_heads_(call.heads / call.k.group) {}

  /// Each region is of a sequence's first head.
  void attend(std::span<const Region> sequences) const {
    const Index bundles = std::ssize(sequences) * key_heads_;
    Index pairs = 0;
    Index most_rows = 0;
    Index most_runs = 0;
    for (const Region& each : sequences) {
      pairs += rows_of(each) * (each.keys + 1);
      most_rows = std::max(most_rows, rows_of(each));
      most_runs = std::max(most_runs, runs_of(each));
    }
    if (bundles == 0) return;
    const Index cost = pairs / std::ssize(sequences) * (call_.q.width + y_.width) * element_cost;
    const auto bundle = [&](Index n) { return in_head(sequences[n / key_heads_], n % key_heads_ * call_.k.group); };

    // With few bundles, threads share out the runs too. Neighbouring tasks then read the same rows of the cache.
    const bool split = bundles < 64 && most_runs > 1 && !Pool::reserved();
    Partials ready(split ? bundles * most_runs * most_rows : 0, y_.width);
    const auto first_ready = [&](Index n, Index run) { return (run * bundles + n) * most_rows; };
    parallel_ranges(split ? bundles * most_runs : 0, cost / std::max<Index>(most_runs, 1), [&](Index begin, Index end) {
      Work work(most_rows, call_.q.width);
      for (Index task = begin; task < end; ++task) {
        const Index n = task % bundles;
        const Index run = task / bundles;
        if (run < runs_of(bundle(n))) attend_run(bundle(n), run, ready, first_ready(n, run), work);
      }
    });

    parallel_ranges(bundles, split ? cost / keys_in_run : cost, [&](Index begin, Index end) {
      Work work(most_rows, call_.q.width);
      Partials own(most_rows, y_.width);
      Partials total(most_rows, y_.width);
      for (Index n = begin; n < end; ++n) {
        const Region region = bundle(n);
        total.clear(0, rows_of(region));
        for (Index run = 0; run < runs_of(region); ++run) {
          if (!split) attend_run(region, run, run == 0 ? total : own, 0, work);
          if (split || run > 0) total.merge(split ? ready : own, split ? first_ready(n, run) : 0, rows_of(region));
        }
        finish(region, total);
      }
    });
  }

 private:
  static constexpr Index keys_in_run = 16 * tile_size;

  /// The softmax and the weighted sum of some rows, over some of their keys.
  class Partials {
   public:
    Partials(Index rows, Index width) : width_(width), softmaxes_(rows), sums_(rows * width) {}

    LoneSoftmax<S>& softmax(Index row) { return softmaxes_[row]; }
    S* sum(Index row) const { return &sums_[row * width_]; }

    void clear(Index first, Index rows) {
      std::fill_n(&softmaxes_[first], rows, LoneSoftmax<S>{});
      std::fill_n(&sums_[first * width_], rows * width_, S{0});
    }

    void rescale(Index row, S factor) {
      if (factor != 1) scale_row(sum(row), sum(row), factor, width_);
    }

    /// Adds the rows of `other` from `first` on to the first ones here.
    void merge(const Partials& other, Index first, Index rows) {
      for (Index row = 0; row < rows; ++row) {
        const auto [peak, mass] = other.softmaxes_[first + row];
        if (mass == 0) continue;
        rescale(row, softmax(row).raise_peak(peak));
        const S factor = std::exp(peak - softmax(row).peak);
        softmax(row).mass += factor * mass;
        add_row(sum(row), other.sum(first + row), factor, width_);
      }
    }

   private:
    Index width_;
    PoolVector<LoneSoftmax<S>> softmaxes_;
    Scratch<S> sums_;
  };

  /// A task's scratch memory.
  struct Work {
    Index stride;
    Scratch<S> queries;  ///< Times the scale, as the backward pass has them, so that both find the same scores.
    PoolVector<std::uint32_t> visible;
    Index pairs = 0;

    Work(Index rows, Index width) : stride(round_up(width, Lanes<S>::width)), queries(rows * stride), visible(rows) {}
    S* query(Index row) const { return &queries[row * stride]; }
  };

  static Region in_head(Region region, Index head) {
    region.first.head = head;
    return region;
  }

  Index rows_of(const Region& bundle) const { return bundle.queries * call_.k.group; }
  static Index runs_of(const Region& bundle) { return ceil_div(bundle.keys, keys_in_run); }

  /// A row of a bundle, with some of its keys.
  MASKATTN_INLINE Region lone(const Region& bundle, Index row, Index first, Index keys) const {
    const Index query = query_of(bundle, row);
    Region own = bundle.part(query, first, 1, keys);
    own.first.head += row - query * call_.k.group;
    return own;
  }
  Index query_of(const Region& bundle, Index row) const { return bundle.queries == 1 ? 0 : row / call_.k.group; }

  /// A bundle's keys or values from key `first` on.
  static ListedRows<S> listed(const Heads<const S>& x, const Region& bundle, Index first) {
    if (bundle.key_rows != nullptr) return {x.row(bundle.first, 0), x.row_stride, bundle.key_rows + first};
    return {x.row(bundle.first, bundle.first.key_row + first), x.row_stride};
  }

  /// Writes the bundle's rows to `out`, from `first_row` on.
  void attend_run(const Region& bundle, Index run, Partials& out, Index first_row, Work& work) const {
    const Index first = run * keys_in_run;
    const Index keys = std::min(keys_in_run, bundle.keys - first);
    const Index rows = rows_of(bundle);
    out.clear(first_row, rows);
    for (Index row = 0; row < rows; ++row) {
      const Region own = lone(bundle, row, first, keys);
      copy_rows(work.query(row), 0, call_.q.of_queries(own), call_.scale);
      work.visible[row] = keys > tile_size ? mask_.visible_tiles(own) : 1;  // of one tile, bounds would save nothing
    }

    constexpr int block = queries_in_block<S>;
    for (Index j = first; j < first + keys; j += tile_size) {
      Index row = 0;
      for (; row + block <= rows; row += block) attend_tile<block>(bundle, row, j, out, first_row + row, work);
      for (; row < rows; ++row) attend_tile<1>(bundle, row, j, out, first_row + row, work);
    }
    if (call_.computed_pairs != nullptr) *call_.computed_pairs += std::exchange(work.pairs, 0);
  }

  /// `Height` rows of a bundle meet the tile that begins with key `first`.
  template <int Height, int Parts = 1>
  void attend_tile(const Region& bundle, Index row, Index first, Partials& out, Index out_row, Work& work) const {
    if constexpr (Parts == 1 && std::same_as<S, float>) {
      if (bf16_) return attend_tile<Height, 2>(bundle, row, first, out, out_row, work);
    }
    std::array<Index, Height> seen;
    for (int r = 0; r < Height; ++r) {
      const Index end =
          bundle.causal ? bundle.first.query + query_of(bundle, row + r) + 1 - bundle.first.key : bundle.keys;
      const bool visible = (work.visible[row + r] >> (first % keys_in_run / tile_size) & 1) != 0;
      seen[r] = visible ? std::clamp<Index>(std::min(end, bundle.keys) - first, 0, tile_size) : 0;
    }
    const Index keys = std::ranges::max(seen);
    if (keys == 0) return;
    work.pairs += Height * keys;

    // A short context is likely to be in the cache already.
    const auto ahead = [&](const Heads<const S>& x, Index key) {
      const bool helps = Height == 1 && row == 0 && bundle.keys > 4 * tile_size && key + tile_size <= bundle.keys;
      return helps ? RowsAhead<S>{listed(x, bundle, key), x.width} : RowsAhead<S>{};
    };

    alignas(64) std::array<S, Height * tile_size> scores;
    score_rows<S, Parts, Height>(scores.data(), {work.query(row), Height, call_.q.width, work.stride},
                                 listed(call_.k, bundle, first), keys, ahead(call_.v, first));
    for (int r = 0; r < Height; ++r) {
      S* own = &scores[r * tile_size];
      if (seen[r] > 0)
        out.rescale(out_row + r, mask_.weigh(own, out.softmax(out_row + r), lone(bundle, row + r, first, seen[r])));
      if (seen[r] < keys) std::fill(own + seen[r], own + keys, S{0});
    }
    add_weighted_rows<S, Parts, Height>({out.sum(out_row), Height, y_.width, y_.width}, scores.data(),
                                        listed(call_.v, bundle, first), keys, ahead(call_.k, first + tile_size));
  }

  /// Writes y and the statistics.
  void finish(Region bundle, Partials& total) const {
    using L = ScalarLane<S>;
    bundle.key_rows = nullptr;  // it may have none
    for (Index row = 0; row < rows_of(bundle); ++row) {
      const Region own = lone(bundle, row, 0, 0);
      const auto [peak, mass] = total.softmax(row);
      const RowScale<L> scale = call_.denominator.finish(own.first.head, L(peak), L(mass));
      scale_row(y_.of_queries(own).data, total.sum(row), scale.of_sums.number, y_.width);
      if (call_.statistics == nullptr) continue;
      const Statistics<S> saved(call_, own.first);
      *saved.shift = scale.shift.number;
      *saved.inverse_mass = scale.inverse_mass.number;
    }
  }

  const AttentionInputs<S>& call_;
  const Heads<S>& y_;
  const LoneMask<S>& mask_;
  bool bf16_;
  Index key_heads_;
};

template <class S>
void attend_few(const AttentionInputs<S>& call, std::span<const Region> sequences, const Heads<S>& y,
                const LoneMask<S>& mask, bool bf16) {
  FewQueries<S>(call, y, mask, bf16).attend(sequences);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
