// The likeliest tokens of each row, from stored logits or straight from the output layer's product.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "maskattn/backend/cpu/product.hpp"
#include "maskattn/backend/cpu/rows.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// What one row's logits have shown so far, over a stretch of the vocabulary.
template <class S>
struct Leaders {
  using L = Lanes<S>;

  std::span<Candidate> best;  ///< With logits, highest first.
  S mass = 0;                 ///< The sum of exp(logit - peak).

  S peak() const { return static_cast<S>(best.front().log_probability); }

  /// Of two equal ones, the earlier stays ahead.
  void offer(const Candidate& next) {
    if (!(next.log_probability > best.back().log_probability)) return;
    auto place = best.end() - 1;
    for (; place != best.begin() && next.log_probability > place[-1].log_probability; --place) *place = place[-1];
    *place = next;
  }

  /// The logits of `count` tokens from `first` on.
  void take(const S* z, Index first, Index count) {
    L highest(-L::infinity);
    for_each_packet<S>(
        count, [&](Index c, Index n) { highest = larger(only_first(n, L::load(z + c, n), -L::infinity), highest); });
    const S old_peak = peak();
    if (!(highest.largest() <= best.back().log_probability)) {
      for_each_packet<S>(count, [&](Index c, Index n) {
        if (L::load(z + c, n).largest() <= best.back().log_probability) return;
        for (Index i = c; i < c + n; ++i) offer({static_cast<Token>(first + i), z[i]});
      });
    }
    const L shift(peak() > -L::infinity ? peak() : 0);
    L added(0);
    for_each_packet<S>(count, [&](Index c, Index n) { added = added + only_first(n, exp(L::load(z + c, n) - shift)); });
    mass = rescaled(mass, old_peak) + added.sum();
  }

  /// A later stretch.
  void take(const Leaders& later) {
    const S old_peak = peak();
    for (const Candidate& each : later.best) offer(each);
    mass = rescaled(mass, old_peak) + rescaled(later.mass, later.peak());
  }

 private:
  S rescaled(S sum, S its_peak) const { return its_peak == peak() ? sum : sum * std::exp(its_peak - peak()); }
};

/// Gives the logits of one block of rows, for `count` columns from `col` on. It may write them to `spare`.
template <class S>
using LogitBlock = FunctionRef<MatrixView<const S>(Index block, Index col, Index count, S* spare)>;

/// Writes k + 1 candidates for each row: its k likeliest tokens, best first and the lower id first on a tie, and then
/// the token `also`. k is at most the number of columns. A NaN among the logits makes every log-probability NaN.
/// `cost` is that of one column of a block. How the columns are divided depends on nothing but their number.
template <class S>
void find_likeliest(std::span<Candidate> out, Index cols, Index k, Token also, Index cost, LogitBlock<S> logits) {
  constexpr Index at_once = 2 * block_cols;
  constexpr Index stretch = 8 * at_once;  // Each finds its best from nothing, so shorter ones would cost more.
  const Index rows = std::ssize(out) / (k + 1);
  const Index height = block_height(rows);
  const Index stretches = ceil_div(cols, stretch);
  const Index later_places = std::min(k, stretch);  // The first stretch's are those of `out`.

  std::ranges::fill(out, Candidate{also, -Interval::infinity});
  PoolVector<Candidate> places(rows * (stretches - 1) * later_places, Candidate{also, -Interval::infinity});
  PoolVector<Leaders<S>> leaders;
  leaders.reserve(stretches * rows);
  for (Index row = 0; row < rows; ++row) leaders.push_back({out.subspan(row * (k + 1), k)});
  for (Index at = 0; at < std::ssize(places); at += later_places) {
    leaders.push_back({std::span(places).subspan(at, later_places)});
  }

  const Index blocks = ceil_div(rows, height);
  parallel_for(stretches * blocks, std::min(stretch, cols) * (cost + 4 * element_cost * height), [&](Index task) {
    const Scratch<S> spare(height * padded_stride<S>(at_once));
    const Index first_row = task % blocks * height;
    const Index end = std::min(cols, (task / blocks + 1) * stretch);
    for (Index col = task / blocks * stretch; col < end; col += at_once) {
      const MatrixView<const S> z = logits(task % blocks, col, std::min(at_once, end - col), spare.get());
      for (Index i = 0; i < z.rows; ++i) {
        leaders[task / blocks * rows + first_row + i].take(z.row(i), col, z.cols);
        if (col <= also && also < col + z.cols) out[(first_row + i) * (k + 1) + k].log_probability = z(i, also - col);
      }
    }
  });

  parallel_for(rows, stretches * later_places * 16 * element_cost, [&](Index row) {
    for (Index i = 1; i < stretches; ++i) leaders[row].take(leaders[i * rows + row]);
    const double log_total = leaders[row].peak() + std::log(static_cast<double>(leaders[row].mass));
    for (Candidate& candidate : out.subspan(row * (k + 1), k + 1)) candidate.log_probability -= log_total;
  });
}

template <class S>
void likeliest_tokens(std::span<Candidate> out, MatrixView<const S> logits, Index k, Token also) {
  const Index height = block_height(logits.rows);
  find_likeliest<S>(out.first(logits.rows * (k + 1)), logits.cols, k, also, 0,
                    [&](Index i, Index col, Index count, S*) {
                      return logits.block(i * height, col, std::min(height, logits.rows - i * height), count);
                    });
}

/// The same bits as for the logits `states weights + bias`, which never leave the cache.
template <class S>
void likeliest_tokens(std::span<Candidate> out, MatrixView<const S> states, const PackedPanels<S>& weights,
                      const S* bias, Index k, Token also) {
  weights.with_own_format([&]<class F>(F /*format*/) {
    const Blocks<F> blocks(states);
    const Panels<S>& panels = weights.template panels<F>();
    const auto project = [&](Index i, Index col, Index count, S* spare) -> MatrixView<const S> {
      const MatrixView<S> z{spare, blocks.rows(i), count, padded_stride<S>(count)};
      multiply_block(z, blocks, i, panels, col, Rows<S>{bias, 0}.from(0, col));
      return z;
    };
    find_likeliest<S>(out.first(states.rows * (k + 1)), weights.source().cols, k, also, column_cost(blocks), project);
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
