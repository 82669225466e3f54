// The products of one query with rows of keys and of values. The rows are found through a table, and may be in bf16.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>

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

/// To the nearest bf16, whose bits are the upper half of a float's. NaN stays NaN.
MASKATTN_INLINE Lanes<float> rounded_to_bf16(Lanes<float> x) {
  using L = Lanes<float>;
  const L::Bits rounded = x.bits() + 0x7FFFU + (x.bits() >> 16 & 1U);
  return L::from_bits(
      select(abs(x) <= L(L::infinity), L::from_bits(rounded), std::numeric_limits<float>::quiet_NaN()).bits() &
      0xFFFF0000U);
}

/// Rounds each head of `width` columns to bf16, in half as many cells. Cell c holds columns c and c + width / 2, so
/// that widening a packet takes no shuffle.
inline void pack_bf16_halves(MatrixView<float> cells, MatrixView<const float> x, Index width) {
  using L = Lanes<float>;
  for (Index row = 0; row < x.rows; ++row) {
    for (Index first = 0; first < x.cols; first += width) {
      for_each_packet<float>(width / 2, [&](Index c, Index n) {
        const auto half = [&](Index from) { return rounded_to_bf16(L::load(&x(row, first + from + c), n)).bits(); };
        L::from_bits(half(0) >> 16 | half(width / 2)).store(&cells(row, first / 2 + c), n);
      });
    }
  }
}

/// The numbers in a packet of cells. There are two `Parts` in bf16, and otherwise one.
template <int Parts, class L>
MASKATTN_INLINE L widened(L cells, [[maybe_unused]] int part) {
  if constexpr (Parts == 1) {
    return cells;
  } else {
    return L::from_bits(part == 0 ? cells.bits() << 16 : cells.bits() & 0xFFFF0000U);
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

/// scores[j] = q . k[j]. It fills whole packets. Meanwhile it prefetches as many rows of `ahead`, if that has any.
template <class S, int Parts = 1>
MASKATTN_FLATTEN void score_rows(std::span<S> scores, std::span<const S> q, ListedRows<S> k, ListedRows<S> ahead = {}) {
  using L = Lanes<S>;
  const Index keys = std::ssize(scores);
  const Index cells = std::ssize(q) / Parts;
  for (Index j = 0; j < keys; j += L::width) {
    std::array<const S*, L::width> key;
    std::array<L, L::width> sums;
    MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) {
      key[i] = k[std::min(j + i, keys - 1)];
      sums[i] = L(0);
    }
    for (Index i = j; ahead.data != nullptr && i < std::min(j + L::width, keys); ++i) {
      for (Index c = 0; c < cells; c += Prefetcher<S>::line) __builtin_prefetch(ahead[i] + c);
    }
    for_each_packet<S>(cells, [&](Index c, Index n) {
      MASKATTN_UNROLL for (int part = 0; part < Parts; ++part) {
        const L query = L::load(&q[part * cells + c], n);
        MASKATTN_UNROLL for (Index i = 0; i < L::width; ++i) {
          sums[i] = mul_add(query, widened<Parts>(L::load(key[i] + c, n), part), sums[i]);
        }
      }
    });
    L::sums(sums).store(scores.data() + j);
  }
}

/// `add_weighted_rows` over a few packets of cells from `first` on.
template <int Parts, int Packets, class S>
void add_weighted_packets(std::span<S> y, std::span<const S> weights, ListedRows<S> v, ListedRows<S> ahead,
                          Index first) {
  using L = Lanes<S>;
  const Index cells = std::ssize(y) / Parts;
  const Index count = Packets > 1 ? L::width : cells - first;
  const auto place = [&](int i) { return &y[i % Parts * cells + first + i / Parts * L::width]; };
  std::array<L, Parts * Packets> sums;
  MASKATTN_UNROLL for (int i = 0; i < Parts * Packets; ++i) sums[i] = L::load(place(i), count);
  for (Index j = 0; j < std::ssize(weights); ++j) {
    if (ahead.data != nullptr) {
      MASKATTN_UNROLL for (Index c = 0; c < Packets * L::width; c += Prefetcher<S>::line) {
        __builtin_prefetch(ahead[j] + first + c);
      }
    }
    if (weights[j] == 0) continue;
    MASKATTN_UNROLL for (int i = 0; i < Parts * Packets; ++i) {
      const L packed = L::load(v[j] + first + i / Parts * L::width, count);
      sums[i] = mul_add(L(weights[j]), widened<Parts>(packed, i % Parts), sums[i]);
    }
  }
  MASKATTN_UNROLL for (int i = 0; i < Parts * Packets; ++i) sums[i].store(place(i), count);
}

/// y += weights[j] * v[j]. A row with weight 0 is not read: it may be NaN. It prefetches as `score_rows` does.
template <class S, int Parts>
void add_weighted_rows(std::span<S> y, std::span<const S> weights, ListedRows<S> v, ListedRows<S> ahead) {
  constexpr Index width = Lanes<S>::width;
  const Index cells = std::ssize(y) / Parts;
  Index c = 0;
  for (; c + 4 * width <= cells; c += 4 * width) add_weighted_packets<Parts, 4>(y, weights, v, ahead, c);
  for (; c + 2 * width <= cells; c += 2 * width) add_weighted_packets<Parts, 2>(y, weights, v, ahead, c);
  for (; c < cells; c += width) add_weighted_packets<Parts, 1>(y, weights, v, ahead, c);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
