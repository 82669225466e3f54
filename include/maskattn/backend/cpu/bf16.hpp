// The bf16 format of the GEMM microkernel. A cell is a 32-bit lane: two neighbours along the inner dimension.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "maskattn/backend/cpu/tile.hpp"

#if MASKATTN_BF16
namespace maskattn::detail {
inline namespace MASKATTN_ISA {

struct Bf16 {
  using Scalar = float;
  using L = Lanes<float>;
  using Sum = L;
  static constexpr Precision precision = Precision::bf16;
  static constexpr int tile_rows = 6;
  static constexpr Index cell_numbers = 2;
  static constexpr Index run_numbers = 512;
  static constexpr Index closing_cells = 0;

  static MASKATTN_INLINE L add_products(L a, L b, L sum) {
#if defined(__clang__)  // Version 16's optimiser can crash on the vector type that the intrinsics take.
    asm("vdpbf16ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum.packet) : "v"(a.packet), "v"(b.packet));
    return sum;
#else
    return L::of(_mm512_dpbf16_ps(sum.packet, std::bit_cast<__m512bh>(a), std::bit_cast<__m512bh>(b)));
#endif
  }

  /// Packs `count` contiguous numbers into cells.
  static void encode(float* cells, const float* x, Index count, Side /*side*/) {
    for (Index left = count; left > 0; left -= 2 * L::width, x += 2 * L::width, cells += L::width) {
      const L second = left > L::width ? L::load(x + L::width, left - L::width) : L(0);
      rounded(L::load(x, left), second).store(cells, (left + 1) / 2);
    }
  }

  /// Packs two rows of `count` columns into cells by interleaving them. `second` is null for an odd last row.
  static void encode_across(float* cells, const float* first, const float* second, Index count) {
    static constexpr auto interleave = [] {
      std::array<std::uint16_t, 2 * L::width> order{};
      for (std::size_t i = 0; i < order.size(); ++i) order[i] = static_cast<std::uint16_t>(i / 2 + i % 2 * L::width);
      return order;
    }();
    for (Index col = 0; col < count; col += L::width) {
      const L both =
          rounded(L::load(first + col, count - col), second != nullptr ? L::load(second + col, count - col) : L(0));
      std::bit_cast<L>(_mm512_permutexvar_epi16(std::bit_cast<__m512i>(interleave), std::bit_cast<__m512i>(both)))
          .store(cells + col);
    }
  }

 private:
  /// Rounds to the nearest bf16, and concatenates `first` and `second`.
  static MASKATTN_INLINE L rounded(L first, L second) {
#if defined(__clang__)
    asm("vcvtne2ps2bf16 {%0, %1, %0|%0, %1, %0}" : "+v"(first.packet) : "v"(second.packet));
    return first;
#else
    return std::bit_cast<L>(_mm512_cvtne2ps_pbh(second.packet, first.packet));
#endif
  }
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
#endif
