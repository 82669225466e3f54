// The GEMMs of one attention tile, and a task's scratch memory for them.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "maskattn/backend/cpu/amx.hpp"
#include "maskattn/backend/cpu/factors.hpp"
#include "maskattn/backend/cpu/few_queries.hpp"
#include "maskattn/backend/cpu/thin.hpp"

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

/// The right-hand side of a tile's product.
template <class S>
struct RightFactor {
  Rows<S> numbers;
  Rows<S> cells{};  ///< The same in bf16, if it serves many tiles and so has been packed beforehand.

  /// The row is even.
  RightFactor from(Index row, Index col = 0) const { return {numbers.from(row, col), cells.from(row / 2, col)}; }
};

#if MASKATTN_BF16
/// c = start + a b, with a rounded to bf16 into `left`.
inline void bf16_tile_product(MatrixView<float> c, MatrixView<const float> a, Rows<float> b_cells, Rows<float> start,
                              float* left, Prefetcher<float>& ahead) {
  const Index depth = cells_for<Bf16>(a.cols);
  MatrixView<const float> a_cells{left, a.rows, depth, padded_stride<float>(depth)};
#if MASKATTN_AMX
  if (Amx::permitted()) {
    encode_rows<Bf16>(left, a_cells.row_stride, a, Side::left);
    return Amx::product(c, a_cells, b_cells, start, panel_width<float>);
  }
#endif
  if (a.row_stride == 1 && a.col_stride != 1) {
    a_cells = {left, a.rows, depth, 1, tile_stride};
    encode_columns<Bf16>(left, tile_stride, a.transposed(), Side::left);
  } else {
    encode_rows<Bf16>(left, a_cells.row_stride, a, Side::left);
  }
  tile_product<float, Bf16>(c, a_cells, b_cells, start, &ahead);
}
#endif

/// Scratch memory with one tile-sized buffer for each enumerator of `Buffer`, whose last must be `count`.
template <class S, class Buffer>
class Workspace {
 public:
  Prefetcher<S> ahead;

  Workspace(const AttentionArguments<S>& call, Precision precision)
      : call_(call),
        bf16_(std::same_as<S, float> && precision == Precision::bf16 && CpuScope::supports(precision) &&
              std::min(call.k.width, call.v.width) >= 16),
        size_(tile_stride * round_up(std::max({call.k.width, call.v.width, tile_size}), Lanes<S>::width)),
        storage_((bf16_ ? 2 * buffers + 2 : buffers) * size_) {}

  S* operator[](Buffer which) const { return storage_.get() + static_cast<Index>(which) * size_; }

  /// Whether the products of a region's sequence are in bf16. A short one would lose more by packing than it gains.
  bool in_bf16(const Region& region) const {
    const Index sequence = region.first.sequence;
    return bf16_ && std::min(call_.queries.length(sequence), call_.keys.length(sequence)) >= tile_size;
  }

  /// A factor of `rows` x `cols` that all the tiles of a region share. In bf16 it is packed once, into the twin of a
  /// buffer.
  RightFactor<S> shared_factor(const Region& region, Rows<S> b, Index rows, Index cols, Buffer twin_of) const {
    return {b, in_bf16(region) ? packed(b, rows, cols, buffers + static_cast<Index>(twin_of)) : Rows<S>{}};
  }

  /// scores[key][query] = keys . queries, where `queries` is transposed.
  void score(S* scores, const Region& tile, MatrixView<const S> keys, RightFactor<S> queries) {
    const MatrixView<S> out{scores, tile.keys, round_up(tile.queries, Lanes<S>::width), tile_stride};
    if (!has_few_queries(call_, tile.first.sequence)) return multiply(tile, out, keys, queries, {});
    set_zero(out);
    for (Index i = 0; i < tile.queries; ++i) score_one(scores + i, keys, queries.numbers.from(0, i));
  }

  /// c = weights b, or c += weights b. The microkernel would turn 0 x NaN into NaN, so if the tile has masked pairs and
  /// b is not finite, a plain loop that skips the zeros is used instead.
  void weighted_sum(MatrixView<S> c, Write write, const Tile& tile, MatrixView<const S> weights, RightFactor<S> b) {
    if (!tile.partial || all_finite(b.numbers, weights.cols, c.cols))
      return multiply(tile, c, weights, b, start_from(c, write));
    if (write == Write::assign) set_zero(c);
    for (Index i = 0; i < c.rows; ++i) {
      for (Index j = 0; j < weights.cols; ++j) {
        if (weights(i, j) != 0) add_row(c.row(i), b.numbers.from(j).data, weights(i, j), c.cols);
      }
    }
  }

 private:
  static constexpr auto buffers = static_cast<Index>(Buffer::count);

  /// b in bf16, in the buffer of this number.
  Rows<S> packed([[maybe_unused]] Rows<S> b, [[maybe_unused]] Index rows, Index cols, Index buffer) const {
    S* cells = &storage_[buffer * size_];
    const Index stride = round_up(cols, Lanes<S>::width);
#if MASKATTN_BF16
    if constexpr (std::same_as<S, float>)
      encode_columns<Bf16, S>(cells, stride, {b.data, rows, cols, b.stride}, Side::right);
#endif
    return {cells, stride};
  }

  void multiply([[maybe_unused]] const Region& tile, MatrixView<S> c, MatrixView<const S> a, RightFactor<S> b,
                Rows<S> start) {
#if MASKATTN_BF16
    if constexpr (std::same_as<S, float>) {
      if (in_bf16(tile)) {
        if (b.cells.data == nullptr) b.cells = packed(b.numbers, a.cols, c.cols, 2 * buffers);
        return bf16_tile_product(c, a, b.cells, start, &storage_[(2 * buffers + 1) * size_], ahead);
      }
    }
#endif
    tile_product(c, a, b.numbers, start, &ahead);
  }

  /// One column of scores, with the bits that `FewQueries` gives them.
  static void score_one(S* scores, MatrixView<const S> keys, Rows<S> query) {
    std::array<S, tile_size> found;
    if (keys.col_stride == 1) {
      const Scratch<S> q(keys.cols);
      for (Index c = 0; c < keys.cols; ++c) q[c] = *query.from(c).data;
      score_rows<S>(found.data(), {q.get(), 1, keys.cols}, {keys.data, keys.row_stride}, keys.rows);
    } else {
      multiply_rows<S>({found.data(), 1, keys.rows, tile_size}, {query.data, 1, keys.cols, 1, query.stride},
                       keys.transposed(), {});
    }
    for (Index j = 0; j < keys.rows; ++j) scores[j * tile_stride] = found[j];
  }

  const AttentionArguments<S>& call_;
  bool bf16_;
  Index size_;
  Scratch<S> storage_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
