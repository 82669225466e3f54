// Tiles of 64 x 64 in shared memory and in registers, and their two products: in fp32, or in bf16 on tensor cores.
#pragma once

#include "maskattn/backend/cuda/bf16.hpp"
#include "maskattn/backend/cuda/sequences.hpp"
#include "maskattn/core/view.hpp"

namespace maskattn::detail::gpu {

inline constexpr int warp_rows = 16;
inline constexpr int tile_threads = tile_size / warp_rows * warp_size;

/// A thread's fragment of a tile, in the tensor cores' accumulator layout. Each warp has 16 rows. A thread has two of
/// them, and in each two adjacent columns out of every eight; the other three lanes of its quad have the rest.
struct Cells {
  static constexpr int groups = tile_size / 8;
  static constexpr int count = 4 * groups;
  float of_group[groups][4] = {};

  static constexpr int half(int cell) { return cell / 2 % 2; }
  static MASKATTN_DEVICE int row_of_half(int half) { return warp_rows * warp_index() + lane_index() / 4 + 8 * half; }
  static MASKATTN_DEVICE int row(int cell) { return row_of_half(half(cell)); }
  static MASKATTN_DEVICE int col(int cell) { return cell / 4 * 8 + lane_index() % 4 * 2 + cell % 2; }

  MASKATTN_DEVICE float& operator[](int cell) { return of_group[cell / 4][cell % 4]; }
  MASKATTN_DEVICE float operator[](int cell) const { return of_group[cell / 4][cell % 4]; }
};

/// Up to 64 rows in global memory, aligned, and a whole number of chunks wide.
template <class T>
struct PaddedRows {
  const T* data;
  int count;
  int chunks;
};

template <class T>
struct alignas(16) SharedTile {
  static constexpr int piece = 16 / sizeof(T);
  T at[tile_size][tile_size + piece];  ///< Padded, so that eight consecutive rows have no bank conflicts.

  /// Starts an asynchronous copy of one chunk of columns, zero-padded. No thread may still be reading the tile.
  MASKATTN_DEVICE void request(const PaddedRows<T>& rows, int chunk = 0) {
    constexpr int pieces = tile_size / piece;
    const int col = thread_index() % pieces * piece;
    MASKATTN_UNROLL for (int above = 0; above < tile_size; above += tile_threads / pieces) {
      const int row = above + thread_index() / pieces;
      const bool present = row < rows.count;
      copy_async(&at[row][col], rows.data + (((present ? row : 0) * rows.chunks + chunk) * tile_size + col), present);
    }
  }
};

/// c += a b', over the columns of both.
MASKATTN_DEVICE void add_row_products(Cells& c, const SharedTile<float>& a, const SharedTile<float>& b) {
  struct alignas(16) Four {
    float x[4];
  };
  MASKATTN_ROLLED for (int k = 0; k < tile_size; k += 4) {
    const auto four = [k](const float* row) { return *reinterpret_cast<const Four*>(row + k); };
    MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
      const Four left = four(a.at[Cells::row(cell)]);
      const Four right = four(b.at[Cells::col(cell)]);
      MASKATTN_UNROLL for (int i = 0; i < 4; ++i) c[cell] += left.x[i] * right.x[i];
    }
  }
}

MASKATTN_DEVICE void add_row_products(Cells& c, const SharedTile<Bf16>& a, const SharedTile<Bf16>& b) {
  const int lane = lane_index();
  MASKATTN_UNROLL for (int k = 0; k < tile_size; k += 16) {
    std::uint32_t left[4];
    load_matrices<false>(left, &a.at[warp_rows * warp_index() + lane % 16][k + lane / 16 * 8]);
    MASKATTN_UNROLL for (int group = 0; group < Cells::groups; group += 2) {
      std::uint32_t right[4];
      load_matrices<false>(right, &b.at[8 * (group + lane / 16) + lane % 8][k + lane / 8 % 2 * 8]);
      multiply_matrices(c.of_group[group], left, right[0], right[1]);
      multiply_matrices(c.of_group[group + 1], left, right[2], right[3]);
    }
  }
}

/// c += weights b. Each lane of a quad in order broadcasts its weights to the other three.
MASKATTN_DEVICE void add_weighted_rows(Cells& c, const Cells& weights, const SharedTile<float>& b) {
  MASKATTN_ROLLED for (int quad_lane = 0; quad_lane < 4; ++quad_lane) {
    const int owner = lane_index() / 4 * 4 + quad_lane;
    MASKATTN_UNROLL for (int n = 0; n < 2 * Cells::groups; ++n) {
      const float* own = &weights.of_group[n / 2][n % 2];
      const auto of_rows = shuffle(std::bit_cast<std::uint64_t>(Pair<float>::of(own[0], own[2])), owner);
      const float* row = b.at[n / 2 * 8 + 2 * quad_lane + n % 2];
      MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; cell += 2) {
        const float weight = std::bit_cast<Pair<float>>(of_rows).numbers[Cells::half(cell)];
        const Pair<float> values = *reinterpret_cast<const Pair<float>*>(row + Cells::col(cell));
        c[cell] += weight * values.first();
        c[cell + 1] += weight * values.second();
      }
    }
  }
}

/// Two accumulator groups have the layout of a tensor core's left operand, so the weights stay in registers.
MASKATTN_DEVICE void add_weighted_rows(Cells& c, const Cells& weights, const SharedTile<Bf16>& b) {
  const int lane = lane_index();
  MASKATTN_UNROLL for (int k = 0; k < tile_size; k += 16) {
    std::uint32_t left[4];
    MASKATTN_UNROLL for (int i = 0; i < 4; ++i) left[i] = pack_bf16(weights[k / 2 + 2 * i], weights[k / 2 + 2 * i + 1]);
    MASKATTN_UNROLL for (int group = 0; group < Cells::groups; group += 2) {
      std::uint32_t right[4];
      load_matrices<true>(right, &b.at[k + lane % 16][8 * (group + lane / 16)]);
      multiply_matrices(c.of_group[group], left, right[0], right[1]);
      multiply_matrices(c.of_group[group + 1], left, right[2], right[3]);
    }
  }
}

/// Whether this warp has any of the tile's rows. One that has none skips the arithmetic, but not the barriers.
MASKATTN_DEVICE bool warp_has_rows(int count) { return warp_rows * warp_index() < count; }

/// a() b()' for `PaddedRows` of any width. The tiles must hold the first chunk, and are left with the last.
template <class T, class A, class B>
MASKATTN_DEVICE Cells row_products(bool warp_active, int chunks, SharedTile<T>& left, const A& a, SharedTile<T>& right,
                                   const B& b) {
  Cells c;
  for (int chunk = 1;; ++chunk) {
    if (warp_active) add_row_products(c, left, right);
    if (chunk == chunks) return c;
    sync_block();
    left.request(a(), chunk);
    right.request(b(), chunk);
    wait_for_copies();
    sync_block();
  }
}

/// Writes one chunk of a matrix's columns, each row times its half's factor.
MASKATTN_DEVICE void store_chunk(MatrixView<float> to, int chunk, const Cells& c, const float (&factors)[2]) {
  const auto cols = static_cast<int>(to.cols) - chunk * tile_size;
  float* corner = to.data + chunk * tile_size;
  MASKATTN_UNROLL for (int cell = 0; cell < Cells::count; ++cell) {
    if (Cells::row(cell) >= to.rows || Cells::col(cell) >= cols) continue;
    corner[Cells::row(cell) * to.row_stride + Cells::col(cell)] = c[cell] * factors[Cells::half(cell)];
  }
}

}  // namespace maskattn::detail::gpu
