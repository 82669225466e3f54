// Attention of a few queries on many keys, as in decoding. Keys run along the lanes. The heads that share a tile of
// keys take turns on it while it is in the cache, and runs of keys are attended apart and then merged, as in
// Flash-Decoding (Dao et al. 2023), so that threads can share one long context.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "maskattn/backend/cpu/key_rows.hpp"
#include "maskattn/backend/cpu/query_state.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Whether a sequence's scores are computed query by query. So few would leave most of the microkernel's lanes idle.
template <class S>
bool has_few_queries(const AttentionArguments<S>& call, Index sequence) {
  const Index queries = call.queries.length(sequence);
  return queries >= 1 && queries <= 4 && call.keys.length(sequence) >= queries * Lanes<S>::width;
}

/// The online softmax of one query.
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

/// All that the kernel sees of a mask. Its regions have one query.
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
    std::span<S> sum(Index row) const { return {&sums_[row * width_], static_cast<std::size_t>(width_)}; }

    void clear(Index first, Index rows) {
      std::fill_n(&softmaxes_[first], rows, LoneSoftmax<S>{});
      std::fill_n(&sums_[first * width_], rows * width_, S{0});
    }

    void rescale(Index row, S factor) {
      if (factor != 1) scale_row(sum(row).data(), sum(row).data(), factor, width_);
    }

    /// Adds the rows of `other` from `first` on to the first ones here.
    void merge(const Partials& other, Index first, Index rows) {
      for (Index row = 0; row < rows; ++row) {
        const auto [peak, mass] = other.softmaxes_[first + row];
        if (mass == 0) continue;
        rescale(row, softmax(row).raise_peak(peak));
        const S factor = std::exp(peak - softmax(row).peak);
        softmax(row).mass += factor * mass;
        add_row(sum(row).data(), other.sum(first + row).data(), factor, width_);
      }
    }

   private:
    Index width_;
    PoolVector<LoneSoftmax<S>> softmaxes_;
    Scratch<S> sums_;
  };

  /// A task's scratch memory.
  struct Work {
    Scratch<S> queries;  ///< Times the scale, as the backward pass has them, so that both find the same scores.
    PoolVector<std::uint32_t> visible;

    Work(Index rows, Index width) : queries(rows * round_up(width, Lanes<S>::width)), visible(rows) {}
  };

  static Region in_head(Region region, Index head) {
    region.first.head = head;
    return region;
  }

  Index rows_of(const Region& bundle) const { return bundle.queries * call_.k.group; }
  static Index runs_of(const Region& bundle) { return ceil_div(bundle.keys, keys_in_run); }

  /// Calls `visit(row, region)` for each row of a bundle, with some of its keys.
  template <class Visit>
  MASKATTN_INLINE void for_each_row(const Region& bundle, Index first, Index keys, const Visit& visit) const {
    for (Index i = 0, row = 0; i < bundle.queries; ++i) {
      Region lone = bundle.part(i, first, 1, keys);
      for (Index member = 0; member < call_.k.group; ++member, ++lone.first.head) visit(row++, lone);
    }
  }

  /// Writes the bundle's rows to `out`, from `first_row` on.
  void attend_run(const Region& bundle, Index run, Partials& out, Index first_row, Work& work) const {
    const Index first = run * keys_in_run;
    const Index keys = std::min(keys_in_run, bundle.keys - first);
    const Index stride = round_up(call_.q.width, Lanes<S>::width);
    out.clear(first_row, rows_of(bundle));
    for_each_row(bundle, first, keys, [&](Index row, const Region& lone) {
      copy_rows(&work.queries[row * stride], stride, call_.q.of_queries(lone), call_.scale);
      work.visible[row] = keys > tile_size ? mask_.visible_tiles(lone) : 1;  // of one tile, bounds would save nothing
    });

    Index pairs = 0;
    for (Index j = 0; j < keys; j += tile_size) {
      // The first row to meet a tile waits for memory, unless the tile before has asked for it.
      bool prefetches = first + j + 2 * tile_size <= bundle.keys;
      for_each_row(bundle, first + j, std::min(tile_size, keys - j), [&](Index row, Region tile) {
        if (tile.causal) tile.keys = std::min(tile.keys, tile.first.query + 1 - tile.first.key);
        if ((work.visible[row] >> (j / tile_size) & 1) == 0 || tile.keys <= 0) return;
        const std::span<const S> q(&work.queries[row * stride], call_.q.width);
        pairs += tile.keys;
        if constexpr (std::same_as<S, float>) {
          if (bf16_) return attend_tile<2>(tile, q, out, first_row + row, std::exchange(prefetches, false));
        }
        attend_tile<1>(tile, q, out, first_row + row, std::exchange(prefetches, false));
      });
    }
    if (call_.computed_pairs != nullptr) *call_.computed_pairs += pairs;
  }

  template <int Parts>
  void attend_tile(const Region& tile, std::span<const S> q, Partials& out, Index row, bool prefetches) const {
    const auto listed = [&](const Heads<const S>& x, Index first) {
      if (tile.key_rows != nullptr) return ListedRows<S>{x.row(tile.first, 0), x.row_stride, tile.key_rows + first};
      return ListedRows<S>{x.row(tile.first, tile.first.key_row + first), x.row_stride};
    };
    const auto ahead = [&](const Heads<const S>& x, Index first) {
      return prefetches ? listed(x, first) : ListedRows<S>{};
    };
    std::array<S, tile_size> scores;
    const std::span<S> used(scores.data(), tile.keys);
    score_rows<S, Parts>(used, q, listed(call_.k, 0), ahead(call_.v, 0));
    out.rescale(row, mask_.weigh(scores.data(), out.softmax(row), tile));
    add_weighted_rows<S, Parts>(out.sum(row), used, listed(call_.v, 0), ahead(call_.k, tile_size));
  }

  /// Writes y and the statistics.
  void finish(Region bundle, Partials& total) const {
    using L = ScalarLane<S>;
    bundle.key_rows = nullptr;  // it may have none
    for_each_row(bundle, 0, 0, [&](Index row, const Region& lone) {
      const auto [peak, mass] = total.softmax(row);
      const RowScale<L> scale = call_.denominator.finish(lone.first.head, L(peak), L(mass));
      scale_row(y_.of_queries(lone).data, total.sum(row).data(), scale.of_sums.number, y_.width);
      if (call_.statistics == nullptr) return;
      const Statistics<S> saved(call_, lone.first);
      *saved.shift = scale.shift.number;
      *saved.inverse_mass = scale.inverse_mass.number;
    });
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
