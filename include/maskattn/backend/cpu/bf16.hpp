// Products in bf16: each cell holds two numbers that follow each other in a sum.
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

  /// The cells of one run of adjacent numbers.
  static void encode(float* cells, const float* x, Index count, Side /*side*/) {
    for (Index left = count; left > 0; left -= 2 * L::width, x += 2 * L::width, cells += L::width) {
      const L second = left > L::width ? L::load(x + L::width, left - L::width) : L(0);
      rounded(L::load(x, left), second).store(cells, (left + 1) / 2);
    }
  }

  /// The same for `count` sums side by side, from two of their rows. A lone last row has no `second`.
  static void encode_across(float* cells, const float* first, const float* second, Index count) {
    static constexpr auto in_turns = [] {
      std::array<std::uint16_t, 2 * L::width> places{};
      for (std::size_t i = 0; i < places.size(); ++i) places[i] = static_cast<std::uint16_t>(i / 2 + i % 2 * L::width);
      return places;
    }();
    for (Index col = 0; col < count; col += L::width) {
      const L both =
          rounded(L::load(first + col, count - col), second != nullptr ? L::load(second + col, count - col) : L(0));
      std::bit_cast<L>(_mm512_permutexvar_epi16(std::bit_cast<__m512i>(in_turns), std::bit_cast<__m512i>(both)))
          .store(cells + col);
    }
  }

 private:
  /// All of `first` and then all of `second`, each to the nearest.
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
