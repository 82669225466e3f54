// The bf16 GEMM microkernel for Intel AMX. Each of its eight tile registers holds 16 rows of 16 cells (bf16 pairs).
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "maskattn/backend/cpu/amx_permission.hpp"
#include "maskattn/backend/cpu/bf16.hpp"

#if MASKATTN_AMX

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

// Inline assembly, because GCC 12's intrinsics do not tell the optimiser which memory they touch.
namespace amx {

inline constexpr Index side = 16;

/// The first tile register of the 2 x 2 accumulators, of the two tiles of a, and of the two tiles of b.
inline constexpr int sums = 0;
inline constexpr int left = 4;
inline constexpr int right = 6;

/// Configures the tile registers for up to 32 rows. Other code may have changed the configuration.
inline void shape(Index rows) {
  const auto upper = static_cast<std::uint8_t>(std::min(rows, side));
  const auto lower = static_cast<std::uint8_t>(rows > side ? rows - side : side);
  const struct {
    std::array<std::uint8_t, 16> palette{1};
    std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<std::uint8_t, 16> rows;
  } shapes{.rows = {upper, upper, lower, lower, upper, lower, side, side}};
  asm volatile("ldtilecfg %0" : : "m"(shapes));
}

/// Releases the tile registers, so that a context switch need not save them.
inline void release() { asm volatile("tilerelease"); }

template <int To>
MASKATTN_INLINE void load(Rows<float> from) {
  asm volatile("tileloadd {(%0,%1,4), %%tmm%c2|tmm%c2, [%0+%1*4]}" ::"r"(from.data), "r"(from.stride), "n"(To)
               : "memory");
}

/// Stores a tile register, then zeroes it.
template <int From>
MASKATTN_INLINE void store_and_zero(float* to, Index stride) {  // NOLINT(readability-non-const-parameter)
  asm volatile("tilestored {%%tmm%c2, (%0,%1,4)|[%0+%1*4], tmm%c2}\n\ttilezero {%%|}tmm%c2" ::"r"(to), "r"(stride),
               "n"(From)
               : "memory");
}

template <int Row, int Col>
MASKATTN_INLINE void add_products() {
  asm volatile("tdpbf16ps {%%tmm%c2, %%tmm%c1, %%tmm%c0|tmm%c0, tmm%c1, tmm%c2}" ::"n"(sums + 2 * Row + Col),
               "n"(left + Row), "n"(right + Col));
}

}  // namespace amx

struct Amx : Bf16 {
  static constexpr int tile_rows = 2 * amx::side;

  /// Whether the operating system allows AMX. It is asked only once.
  static bool permitted() {
    static const bool granted = request_amx();
    return granted;
  }

  /// Like `tile_product`, but the rows of a must be contiguous.
  static void product(MatrixView<float> c, MatrixView<const float> a, Rows<float> b, Rows<float> start,
                      Index panel_stride) {
    for (Index row = 0; row < c.rows; row += tile_rows) {
      const Index rows = std::min<Index>(tile_rows, c.rows - row);
      if (row == 0 || rows < tile_rows) amx::shape(rows);
      for (Index col = 0; col < c.cols; col += tile_rows) {
        const MatrixView<float> part = c.block(row, col, rows, std::min<Index>(tile_rows, c.cols - col));
        kernel(part, a.block(row, 0, rows, a.cols),
               b.from(0, col / panel_width<float> * panel_stride + col % panel_width<float>), start.from(row, col));
      }
    }
    amx::release();
  }

 private:
  /// The microkernel, for a block of c of up to 32 x 32. It is `tall` or `wide` if that side needs two tiles.
  static MASKATTN_INLINE void kernel(MatrixView<float> c, MatrixView<const float> a, Rows<float> b, Rows<float> start) {
    using amx::side;
    const bool tall = c.rows > side;
    const bool wide = c.cols > side;
    for (Index i = 0; i < c.rows; ++i) {
      __builtin_prefetch(c.row(i), 1);
      __builtin_prefetch(c.row(i) + c.cols - 1, 1);
    }

    const Index whole = a.cols / side * side;
    for (Index k = 0; k < whole; k += side) step({a.data + k, a.row_stride}, b.from(k), tall, wide);
    if (const Index rest = a.cols - whole; rest > 0) {  // Tiles are loaded whole, so the tail is padded with zeros.
      alignas(64) std::array<float, 2 * side * side> left;
      alignas(64) std::array<float, 2 * side * side> right{};
      step(copy_rows(left.data(), side, a.block(0, whole, c.rows, rest)),
           copy_rows<float>(right.data(), 2 * side, {b.from(whole).data, rest, c.cols, b.stride}), tall, wide);
    }

    alignas(64) std::array<std::array<float, 2 * side>, 2 * side> sums;
    amx::store_and_zero<amx::sums>(sums[0].data(), 2 * side);
    if (wide) amx::store_and_zero<amx::sums + 1>(&sums[0][side], 2 * side);
    if (tall) amx::store_and_zero<amx::sums + 2>(sums[side].data(), 2 * side);
    if (tall && wide) amx::store_and_zero<amx::sums + 3>(&sums[side][side], 2 * side);
    for (Index i = 0; i < c.rows; ++i) {
      for (Index j = 0; j < c.cols; j += side) {
        const L sum = L::load(&sums[i][j]);
        const Index count = c.cols - j;
        (start.data != nullptr ? sum + L::load(start.from(i, j).data, count) : sum).store(c.row(i) + j, count);
      }
    }
  }

  /// One step of 16 cells along the inner dimension.
  static MASKATTN_INLINE void step(Rows<float> a, Rows<float> b, bool tall, bool wide) {
    amx::load<amx::left>(a);
    amx::load<amx::right>(b);
    amx::add_products<0, 0>();
    if (wide) {
      amx::load<amx::right + 1>(b.from(0, amx::side));
      amx::add_products<0, 1>();
    }
    if (tall) {
      amx::load<amx::left + 1>(a.from(amx::side));
      amx::add_products<1, 0>();
      if (wide) amx::add_products<1, 1>();
    }
  }
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
#endif
