// The online softmax's state for one tile of queries, carried from one tile of keys to the next.
#pragma once

#include <array>
#include <cstdint>

#include "maskattn/backend/cpu/staging.hpp"
#include "maskattn/mask/weighing.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// One number for each query of a tile.
template <class T>
struct alignas(64) PerQueryOf : std::array<T, tile_size> {};

/// The softmax statistics that the forward pass saves for the backward pass: each row's shift and 1 / sum.
template <class S>
struct Statistics {
  S* shift;
  S* inverse_mass;

  Statistics(const AttentionInputs<S>& call, const Site& first)
      : shift(call.statistics + first.head * call.q.rows + first.query_row),
        inverse_mass(shift + call.heads * call.q.rows) {}
};

template <class S>
struct QueryState {
  using L = Lanes<S>;

  PerQueryOf<S> last_key;  ///< The last key that a query may see, as `relative` counts. Lanes without a query see none.
  PerQueryOf<std::uint32_t> seeds;
  Dropout dropout;
  Index first_row;
  Index first_query;

  QueryState(const AttentionArguments<S>& call, const Region& region)
      : dropout(call.dropout), first_row(region.first.query_row), first_query(region.first.query) {
    for (Index i = 0; i < region.queries; i += L::width) {
      const L last = region.causal ? L::ramp(i) : L(L::infinity);
      select(L::first(region.queries - i), last, L(-L::infinity)).store(&last_key[i]);
    }
    if (!dropout.active()) return;
    seeds.fill(0);
    for (Index i = 0; i < region.queries; ++i) {
      seeds[i] = dropout.row_seed(call.queries.row_id(first_row + i), region.first.head);
    }
  }

  /// A key's position counted from the first query's, which is exact near these queries however long the sequence is.
  S relative(Index key) const { return static_cast<S>(key - first_query); }

  /// Where a tile, or a strip of one, begins among these queries.
  Index place(const Region& tile) const { return tile.first.query_row - first_row; }

  /// Whether the unguarded softmax will do: nothing in the tile is masked, and there is no dropout.
  bool clear(const Tile& tile) const { return !tile.partial && !dropout.active(); }
};

template <class S>
struct ForwardState : QueryState<S> {
  using L = Lanes<S>;

  /// Lazy rescaling: `peak` is raised only when a score exceeds it by this much, so earlier sums are seldom rescaled.
  static constexpr S headroom = 8;

  PerQueryOf<S> peak;     ///< The running maximum, to within the headroom.
  PerQueryOf<S> mass;     ///< The running sum of the weights, relative to `peak`.
  PerQueryOf<S> rescale;  ///< The factor by which the last tile rescaled earlier sums.

  ForwardState(const AttentionArguments<S>& call, const Region& region) : QueryState<S>(call, region) {
    for (Index i = 0; i < region.queries; i += L::width) {
      L(-L::infinity).store(&peak[i]);
      L(0).store(&mass[i]);
    }
  }

  /// Returns the factors for the queries' sums, and saves their statistics if the call has room for them.
  PerQueryOf<S> finish(const AttentionInputs<S>& call, const Region& region) const {
    PerQueryOf<S> factors;
    for (Index i = 0; i < region.queries; i += L::width) {
      const RowScale<L> row = call.denominator.finish(region.first.head, L::load(&peak[i]), L::load(&mass[i]));
      row.of_sums.store(&factors[i]);
      if (call.statistics == nullptr) continue;
      const Statistics<S> saved(call, region.first);
      row.shift.store(saved.shift + i, region.queries - i);
      row.inverse_mass.store(saved.inverse_mass + i, region.queries - i);
    }
    return factors;
  }
};

template <class S>
struct BackwardState : QueryState<S> {
  using L = Lanes<S>;

  PerQueryOf<S> shift;
  PerQueryOf<S> inverse_mass;
  PerQueryOf<S> baseline;  ///< Subtracted from each weight's gradient: FlashAttention's D, dy . y, less `d_lse`.

  bool hides_queries = false;

  /// dy and y are transposed. Their product is summed in the order of dy . v, so that the two round alike and their
  /// difference is exactly zero for a query that attends to one key. `d_lse` is that of all queries, or null.
  BackwardState(const AttentionArguments<S>& call, const Region& region, Rows<S> dy, Rows<S> y, const S* d_lse)
      : QueryState<S>(call, region) {
    const Statistics<S> saved(call, region.first);
    if (d_lse != nullptr) d_lse += saved.shift - call.statistics;
    const Index width = call.y.width;
    for (Index i = 0; i < region.queries; i += L::width) {
      L::load(saved.shift + i, region.queries - i).store(&shift[i]);
      L::load(saved.inverse_mass + i, region.queries - i).store(&inverse_mass[i]);
      L total(0);
      for (Index c = 0; c < width; ++c)
        total = mul_add(L::load(y.data + c * y.stride + i), L::load(dy.data + c * dy.stride + i), total);
      const L of_lse = d_lse != nullptr ? L::load(d_lse + i, region.queries - i) : L(0);
      ((call.denominator.divides ? total : total * L(0)) - of_lse).store(&baseline[i]);
      // Only a query whose output is not finite, or that saw no key, can hold a NaN or an infinity.
      const L sound = select(L::load(&inverse_mass[i]) == L(0), L(1), total * L(0));
      if (!all_lanes(select(L::first(region.queries - i), sound, L(0)) == L(0))) hide_unused(i, dy, width, of_lse);
    }
  }

 private:
  /// A query whose outputs have no gradient, such as padding, has no part in any gradient, whatever it holds.
  void hide_unused(Index first, Rows<S> dy, Index width, L d_lse) {
    L size = abs(d_lse);
    for (Index c = 0; c < width; ++c) size = size + abs(L::load(dy.data + c * dy.stride + first));
    select(size == L(0), L(-L::infinity), L::load(&this->last_key[first])).store(&this->last_key[first]);
    hides_queries = hides_queries || !all_lanes(L(0) < size);
  }
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
