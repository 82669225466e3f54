// The GEMMs of one attention tile, and a task's scratch memory for them.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/staging.hpp"
#include "maskattn/backend/cpu/thin.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
bool all_finite(Rows<S> m, Index rows, Index cols) {
  using L = Lanes<S>;
  L nan_if_not_finite(0);
  for (Index row = 0; row < rows; ++row) {
    L of_row(0);
    for (Index col = 0; col < cols; col += L::width) of_row = mul_add(L::load(m.from(row, col).data), L(0), of_row);
    nan_if_not_finite = nan_if_not_finite + of_row;
  }
  return nan_if_not_finite.sum() == 0;
}

/// The rows of m must be contiguous.
template <class S>
void set_zero(MatrixView<S> m) {
  if (m.row_stride == m.cols) m = {m.data, 1, m.rows * m.cols};
  for (Index i = 0; i < m.rows; ++i) std::fill_n(m.row(i), m.cols, S{0});
}

/// Whether the first product assigns or adds to `sum`. If it covers only a part, `sum` is zeroed and it adds.
template <class S>
Write begin_sum(MatrixView<S> sum, bool reaches_all) {
  if (!reaches_all) set_zero(sum);
  return reaches_all ? Write::assign : Write::add;
}

inline constexpr auto rows_in_order = [] {
  std::array<Index, tile_size> rows{};
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}();

/// scores[j] = scale * q . k[rows[j]]. It fills whole packets.
template <class S>
MASKATTN_FLATTEN void score_rows(std::span<S> scores, std::span<const S> q, Rows<S> k, const Index* rows, S scale) {
  using L = Lanes<S>;
  const Index keys = std::ssize(scores);
  for (Index j = 0; j < keys; j += L::width) {
    std::array<const S*, L::width> key;
    std::array<L, L::width> sums;
    MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) {
      key[i] = k.data + rows[std::min(j + i, keys - 1)] * k.stride;
      sums[i] = L(0);
    }
    for_each_packet<S>(std::ssize(q), [&](Index c, Index n) {
      const L query = L::load(&q[c], n);
      MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) sums[i] = mul_add(query, L::load(key[i] + c, n), sums[i]);
    });
    (L::sums(sums) * L(scale)).store(scores.data() + j);
  }
}

/// Scratch memory with one tile-sized buffer for each enumerator of `Buffer`, whose last must be `count`.
template <class S, class Buffer>
class Workspace {
 public:
  Prefetcher<S> ahead;

  explicit Workspace(const AttentionArguments<S>& call)
      : call_(call),
        size_(tile_stride * round_up(std::max({call.k.width, call.v.width, tile_size}), Lanes<S>::width)),
        storage_(static_cast<Index>(Buffer::count) * size_) {}

  S* operator[](Buffer which) const { return storage_.get() + static_cast<Index>(which) * size_; }

  /// Whether a region's sequence has one query, and keys enough for the lanes.
  bool has_lone_query(const Region& region) const {
    const Index sequence = region.first.sequence;
    return call_.queries.length(sequence) == 1 && call_.keys.length(sequence) >= Lanes<S>::width;
  }

  /// scores[key][query] = keys . queries, where `queries` is transposed.
  void score(S* scores, const Region& tile, MatrixView<const S> keys, Rows<S> queries) {
    if (has_lone_query(tile)) return score_one(scores, keys, queries);
    tile_product<S>({scores, tile.keys, round_up(tile.queries, Lanes<S>::width), tile_stride}, keys, queries, {},
                    &ahead);
  }

  /// c = weights b, or c += weights b. The microkernel would turn 0 x NaN into NaN, so if the tile has masked pairs and
  /// b is not finite, a plain loop that skips the zeros is used instead.
  void weighted_sum(MatrixView<S> c, Write write, const Tile& tile, MatrixView<const S> weights, Rows<S> b) {
    if (!tile.partial || all_finite(b, weights.cols, c.cols))
      return tile_product(c, weights, b, start_from(c, write), &ahead);
    if (write == Write::assign) set_zero(c);
    for (Index i = 0; i < c.rows; ++i) {
      for (Index j = 0; j < weights.cols; ++j) {
        if (weights(i, j) != 0) add_row(c.row(i), b.from(j).data, weights(i, j), c.cols);
      }
    }
  }

 private:
  /// A lone query would fill one lane of the microkernel, so its scores are a product with a vector instead.
  static void score_one(S* scores, MatrixView<const S> keys, Rows<S> query) {
    using L = Lanes<S>;
    std::array<S, tile_size> found;
    if (keys.col_stride == 1) {
      const Scratch<S> q(keys.cols);
      for (Index c = 0; c < keys.cols; ++c) q[c] = *query.from(c).data;
      score_rows<S>(std::span(found.data(), keys.rows), std::span(q.get(), keys.cols), {keys.data, keys.row_stride},
                    rows_in_order.data(), 1);
    } else {
      multiply_rows<S>({found.data(), 1, keys.rows, tile_size}, {query.data, 1, keys.cols, 1, query.stride},
                       keys.transposed(), {});
    }
    for (Index j = 0; j < keys.rows; ++j) only_first(1, L(found[j])).store(scores + j * tile_stride);
  }

  const AttentionArguments<S>& call_;
  Index size_;
  Scratch<S> storage_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
