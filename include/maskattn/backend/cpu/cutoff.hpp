// The proof that a range of keys adds less than a rounding error to a tile of queries. docs/skipping.md explains it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <mutex>
#include <numbers>
#include <span>

#include "maskattn/backend/cpu/interval_tree.hpp"
#include "maskattn/backend/cpu/query_state.hpp"
#include "maskattn/backend/regions.hpp"
#include "maskattn/mask/fading.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The squared norms of a packet of rows, from row `first` on. Lanes past the last row repeat it.
template <class S>
MASKATTN_FLATTEN Lanes<S> squared_norms(MatrixView<const S> m, Index first) {
  using L = Lanes<S>;
  std::array<L, L::width> sums;
  MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) sums[i] = L(0);
  const auto add_up = [&](const auto& load) {
    for_each_packet<S>(m.cols, [&](Index c, Index n) {
      MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) {
        const L x = load(&m(std::min(first + i, m.rows - 1), c), n);
        sums[i] = mul_add(x, x, sums[i]);
      }
    });
  };
  if (m.col_stride == 1) {
    add_up([](const S* from, Index n) { return L::load(from, n); });
  } else {
    add_up([&](const S* from, Index n) { return L::gather(from, m.col_stride, n); });
  }
  return L::sums(sums);
}

/// The norm of a row whose squares all underflow is below this.
inline constexpr double smallest_norm = 1e-17;

/// At least the largest norm of a row. It is infinite if a number is not finite.
template <class S>
double largest_norm(MatrixView<const S> m) {
  using L = Lanes<S>;
  L largest(0);
  for (Index row = 0; row < m.rows; row += L::width) {
    const L squares = squared_norms(m, row);
    largest = larger(largest, select(squares < L(L::infinity), squares, L(L::infinity)));
  }
  return std::max(std::sqrt(static_cast<double>(largest.largest())), smallest_norm);
}

/// The largest norms of the keys and of the values in any range of tiles. Those of a sequence and head are measured
/// when they are first asked for, so a mask that fades nowhere never pays for them.
template <class S>
class KeyNorms {
 public:
  struct Largest {
    double key;
    double value;
    double usual_key;  ///< The least of the largest keys of the sequence's tiles, those of zeros apart.
    double any_value;  ///< The largest in the whole sequence.
  };

  explicit KeyNorms(const AttentionArguments<S>& call)
      : call_(call),
        key_heads_(call.heads / call.k.group),
        nodes_per_head_(4 * (call.k.rows / tile_size + call.keys.count())),
        nodes_(key_heads_ * nodes_per_head_),
        measured_(key_heads_ * call.keys.count()) {}

  /// Any thread may ask.
  Largest of(const Region& range) const {
    const Index sequence = range.first.sequence;
    const Index head = range.first.head / call_.k.group;
    const Index tiles = ceil_div(call_.keys.length(sequence), tile_size);
    Interval* first_node = &nodes_[head * nodes_per_head_ + 4 * (call_.keys.offset(sequence) / tile_size + sequence)];
    const std::span<Interval> keys(first_node, 2 * tiles);
    const std::span<Interval> values(first_node + 2 * tiles, 2 * tiles);
    std::call_once(measured_[sequence * key_heads_ + head], [&] {
      const Region whole = whole_region(call_, sequence, range.first.head);
      measure(keys, call_.k.of_keys(whole));
      measure(values, call_.v.of_keys(whole));
    });
    const Index first = range.first.key / tile_size;
    const Index end = ceil_div(range.first.key + range.keys, tile_size);
    constexpr int root = 1;
    return {hull_of_leaves(keys, first, end).high, hull_of_leaves(values, first, end).high, keys[root].low,
            values[root].high};
  }

 private:
  static void measure(std::span<Interval> tree, MatrixView<const S> rows) {
    build_tree(tree, [&](Index tile) {
      const Index first = tile * tile_size;
      const double norm = largest_norm(rows.block(first, 0, std::min(tile_size, rows.rows - first), rows.cols));
      // A hull takes the least `low`, which a tile of zeros must not have.
      return Interval{norm > smallest_norm ? norm : Interval::infinity, norm};
    });
  }

  const AttentionArguments<S>& call_;
  Index key_heads_;
  Index nodes_per_head_;
  mutable PoolVector<Interval> nodes_;  ///< For each head and sequence, a tree for the keys and one for the values.
  mutable PoolVector<std::once_flag> measured_;
};

/// How small the weights of a tile of queries have to be for their keys to be left out.
template <class S>
class Cutoff {
 public:
  /// The logarithm of the scalar's rounding unit.
  static constexpr double log_rounding = -std::numeric_limits<S>::digits * std::numbers::ln2;

  /// For a tile of queries with all its keys. Query i is known to have a sum of weights of at least
  /// mass[i] exp(shift[i]), and a weighted sum of values as long as row i of `sums` times exp(shift[i]).
  Cutoff(const AttentionArguments<S>& call, const KeyNorms<S>& norms, Pass pass, const Region& region, const S* shift,
         const S* mass, MatrixView<const S> sums)
      : norms_(&norms),
        pass_(pass),
        mass_is_of_keys_(pass == Pass::forward || (call.denominator.divides && call.denominator.sinks == nullptr)) {
    using L = Lanes<S>;
    L least_mass(L::infinity);
    L least_sum(L::infinity);
    const auto take = [&](L& least, Index i, L logarithm) {
      const L x = logarithm + L::load(shift + i);
      least = smaller(least, only_first(region.queries - i, select(x < L(L::infinity), x, -L::infinity), L::infinity));
    };
    for (Index i = 0; i < region.queries; i += L::width) {
      take(least_mass, i, log(L::load(mass + i)));
      take(least_sum, i, L(0.5) * log(squared_norms(sums, i)));
    }
    // The keys share one rounding error evenly, and dropout magnifies what it keeps.
    const double share = log_rounding + std::log((1 - call.dropout.rate) / static_cast<double>(keys_in_sight(region)));
    const auto smallest = [](L x) { return -(-x).largest(); };
    weight_limit_ = share + smallest(least_mass);
    value_limit_ = share + smallest(least_sum);
    constexpr double room_for_rounding = 1.01;  // enough for bf16
    score_per_key_ = room_for_rounding * std::abs(call.scale) * largest_norm(call.q.of_queries(region));
  }

  /// No key is negligible whose mask has a logarithm above this.
  double limit() const { return weight_limit_; }

  /// `survey_of(range, largest_score)` gives the mask's `Survey`.
  template <class Surveyor>
  bool is_negligible(const Region& range, const Surveyor& survey_of) const {
    const auto largest = norms_->of(range);
    const double score = score_per_key_ * largest.key;  // by the Cauchy-Schwarz inequality
    if (!(score < 1e30)) return false;
    double log_weight = survey_of(range, static_cast<float>(score)).logs.high;
    // The gradient of a query is a weighted sum of keys.
    if (pass_ == Pass::backward) log_weight += std::log(std::max(largest.key / largest.usual_key, 1.0));
    // Where the mass is not known, the keys hold at least as much as their weighted sum over the largest value.
    const double value = mass_is_of_keys_ ? largest.value : largest.any_value;
    return log_weight <= weight_limit_ && log_weight + std::log(value) <= value_limit_;
  }

 private:
  const KeyNorms<S>* norms_;
  Pass pass_;
  bool mass_is_of_keys_;  ///< The backward pass has only the denominator, which may hold a sink or be 1.
  double weight_limit_ = -Interval::infinity;  ///< For the logarithm of a weight.
  double value_limit_ = -Interval::infinity;   ///< For that of a weight times its value's norm.
  double score_per_key_ = 0;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
