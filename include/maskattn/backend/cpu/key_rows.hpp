// The products of a few queries with rows of keys and of values. The rows are found through a table, and may be in
// bf16.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "maskattn/backend/cpu/halves.hpp"
#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/staging.hpp"
#include "maskattn/backend/cpu/tile.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

inline constexpr auto rows_in_order = [] {
  std::array<Index, tile_size> rows{};
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}();

/// Rounds each head of `width` columns to bf16, in half as many cells. Cell c holds columns c and c + width / 2, so
/// that widening a packet takes no shuffle.
inline void pack_bf16_halves(MatrixView<float> cells, MatrixView<const float> x, Index width) {
  using L = Lanes<float>;
  for (Index row = 0; row < x.rows; ++row) {
    for (Index first = 0; first < x.cols; first += width) {
      for_each_packet<float>(width / 2, [&](Index c, Index n) {
        const float* from = &x(row, first + c);
        narrowed(L::load(from, n), L::load(from + width / 2, n)).store(&cells(row, first / 2 + c), n);
      });
    }
  }
}

/// Rows of keys or values: row j is `data + rows[j] * stride`.
template <class S>
struct ListedRows {
  const S* data = nullptr;
  Index stride = 0;
  const Index* rows = rows_in_order.data();

  MASKATTN_INLINE const S* operator[](Index j) const { return data + rows[j] * stride; }
};

/// Rows to prefetch, one for each that is read. With a width of 0 there are none. Only a lone query does
/// so: it waits for memory, whereas a block of queries has no instruction to spare.
template <class S>
struct RowsAhead {
  ListedRows<S> rows{};
  Index width = 0;

  MASKATTN_INLINE void fetch(Index first, Index count) const {
    for (Index j = first; width > 0 && j < first + count; ++j) {
      for (Index c = 0; c < width; c += Prefetcher<S>::line) __builtin_prefetch(rows[j] + c);
    }
  }
};

/// How many queries share each load of a key or a value, if there are as many. Each still gets the bits that it would
/// get alone.
template <class S>
inline constexpr int queries_in_block = std::min<Index>(4, Lanes<S>::width);

/// scores[i * tile_size + j] = q(i) . k[j], for the `Height` rows of q. It repeats the last key up to a whole packet.
template <class S, int Parts = 1, int Height = 1>
MASKATTN_FLATTEN void score_rows(S* scores, MatrixView<const S> q, ListedRows<S> k, Index keys,
                                 RowsAhead<S> ahead = {}) {
  using L = Lanes<S>;
  constexpr Index run = L::width / Height;  // keys at a time, so that their sums fill one packet
  const Index cells = q.cols / Parts;
  for (Index j = 0; j < round_up(keys, L::width); j += run) {
    std::array<const S*, run> key;
    std::array<L, L::width> sums;
    MASKATTN_UNROLL for (Index i = 0; i < run; ++i) key[i] = k[std::min(j + i, keys - 1)];
    MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) sums[i] = L(0);
    if (Height == 1) ahead.fetch(j, run);
    for_each_packet<S>(cells, [&](Index c, Index n) {
      MASKATTN_UNROLL for (int part = 0; part < Parts; ++part) {
        std::array<L, Height> query;
        MASKATTN_UNROLL for (int r = 0; r < Height; ++r) query[r] = L::load(q.row(r) + part * cells + c, n);
        MASKATTN_UNROLL for (Index i = 0; i < run; ++i) {
          const L x = widened<Parts>(n < L::width ? L::load(key[i] + c, n) : L::load_once(key[i] + c), part);
          MASKATTN_UNROLL for (int r = 0; r < Height; ++r) sums[r * run + i] = mul_add(query[r], x, sums[r * run + i]);
        }
      }
    });
    std::array<S, L::width> found;
    L::sums(sums).store(found.data());
    MASKATTN_UNROLL for (int r = 0; r < Height; ++r)
        std::memcpy(scores + r * tile_size + j, &found[r * run], run * sizeof(S));
  }
}

/// `add_weighted_rows` over a few packets of cells from `first` on.
template <int Parts, int Height, int Packets, class S>
void add_weighted_packets(MatrixView<S> y, const S* weights, ListedRows<S> v, Index keys, RowsAhead<S> ahead,
                          Index first) {
  using L = Lanes<S>;
  constexpr int across = Parts * Packets;
  const Index cells = y.cols / Parts;
  const Index count = Packets > 1 ? L::width : cells - first;
  const auto place = [&](int n) {
    return y.row(n / across) + n % Parts * cells + first + n % across / Parts * L::width;
  };
  std::array<L, Height * across> sums;
  MASKATTN_UNROLL for (int n = 0; n < Height * across; ++n) sums[n] = L::load(place(n), count);
  for (Index j = 0; j < keys; ++j) {
    if (Height == 1) ahead.fetch(j, 1);
    if (Height == 1 && weights[j] == 0) continue;
    MASKATTN_UNROLL for (int i = 0; i < across; ++i) {
      const S* from = v[j] + first + i / Parts * L::width;
      const L x = widened<Parts>(Packets > 1 ? L::load_once(from) : L::load(from, count), i % Parts);
      MASKATTN_UNROLL for (int r = 0; r < Height; ++r) {
        sums[r * across + i] = mul_add(L(weights[r * tile_size + j]), x, sums[r * across + i]);
      }
    }
  }
  MASKATTN_UNROLL for (int n = 0; n < Height * across; ++n) sums[n].store(place(n), count);
}

template <class S>
bool has_zero(const S* x, Index count) {
  using L = Lanes<S>;
  L least(1);
  for (Index j = 0; j < count; j += L::width) least = smaller(least, only_first(count - j, abs(L::load(x + j)), S{1}));
  return any_lane(least == L(0));
}

/// y(i) += weights[i * tile_size + j] * v[j], for the `Height` rows of y. A value with weight 0 has no part in that,
/// as it may be NaN.
template <class S, int Parts, int Height>
void add_weighted_rows(MatrixView<S> y, const S* weights, ListedRows<S> v, Index keys, RowsAhead<S> ahead) {
  if constexpr (Height > 1) {
    bool zeros = false;
    for (int r = 0; r < Height; ++r) zeros = zeros || has_zero(weights + r * tile_size, keys);
    for (int r = 0; zeros && r < Height; ++r) {
      add_weighted_rows<S, Parts, 1>(y.block(r, 0, 1, y.cols), weights + r * tile_size, v, keys,
                                     std::exchange(ahead, {}));
    }
    if (zeros) return;
  }
  constexpr Index width = Lanes<S>::width;
  constexpr int most = std::min(vector_registers / 2 / (Height * Parts), 4);
  const Index cells = y.cols / Parts;
  Index c = 0;
  if constexpr (most == 4) {
    for (; c + 4 * width <= cells; c += 4 * width)
      add_weighted_packets<Parts, Height, 4>(y, weights, v, keys, std::exchange(ahead, {}), c);
  }
  if constexpr (most >= 2) {
    for (; c + 2 * width <= cells; c += 2 * width)
      add_weighted_packets<Parts, Height, 2>(y, weights, v, keys, std::exchange(ahead, {}), c);
  }
  for (; c < cells; c += width)
    add_weighted_packets<Parts, Height, 1>(y, weights, v, keys, std::exchange(ahead, {}), c);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
