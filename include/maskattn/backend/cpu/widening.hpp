// fp32 products with a weight that stays in bf16. Widening is exact, so they have the bits of `Plain`.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "maskattn/backend/cpu/tile.hpp"
#include "maskattn/core/pool.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The cells of `Bf16`, made without its instructions. So one set of panels serves both precisions.
struct Bf16Pairs {
  using L = Lanes<float>;
  static constexpr Index cell_numbers = 2;
  static constexpr Index run_numbers = 512;
  static constexpr Index closing_cells = 0;

  /// Packs an even `count` of contiguous numbers into cells.
  static void encode(float* cells, const float* x, Index count, Side /*side*/) {
    for (Index left = count; left > 0; left -= 2 * L::width, x += 2 * L::width, cells += L::width) {
      const L second = left > L::width ? L::load(x + L::width, left - L::width) : L(0);
      paired(L::load(x, left), second, std::make_integer_sequence<int, L::width>{}).store(cells, left / 2);
    }
  }

  static void decode(float* x, const float* cells, Index count) {
    for (Index i = 0; i < count / 2; ++i) {
      const auto bits = std::bit_cast<std::uint32_t>(cells[i]);
      x[2 * i] = std::bit_cast<float>(bits << 16U);
      x[2 * i + 1] = std::bit_cast<float>(bits & 0xFFFF0000U);
    }
  }

 private:
  template <int... I>
  static MASKATTN_INLINE L paired(L first, L second, std::integer_sequence<int, I...> /*lanes*/) {
    return narrowed(L::from_bits(__builtin_shufflevector(first.bits(), second.bits(), (2 * I)...)),
                    L::from_bits(__builtin_shufflevector(first.bits(), second.bits(), (2 * I + 1)...)));
  }
};

/// The format whose left factor is plain, and whose right one is `Bf16Pairs`.
struct Widening : Plain<float> {
  static constexpr int tile_rows = vector_registers == 32 ? 6 : 4;    // leaves registers for the cells and a mask
  static constexpr Index few_rows = vector_registers == 32 ? 24 : 4;  ///< Measured, for `widening_product`.
};

template <>
inline constexpr int right_parts<Widening> = 2;

/// `tile_product` for one run of the sum. With few rows each tile widens what it loads. With more, those instructions
/// would hold up the multipliers, so the run is widened once, into the cache.
template <class S>
void widening_product(MatrixView<S> c, MatrixView<const S> a, Rows<S> b, Rows<S> start, Index panel_stride) {
  using L = Lanes<S>;
  if (c.rows <= Widening::few_rows) return tile_product<S, Widening>(c, a, b, start, nullptr, panel_stride);
  const Index panels = ceil_div(c.cols, panel_width<S>);
  const Index size = a.cols * b.stride;
  const Scratch<S> wide(panels * size);
  for (Index panel = 0; panel < panels; ++panel) {
    for (Index k = 0; k < a.cols; k += 2) {
      const S* from = b.data + panel * panel_stride + k / 2 * b.stride;
      S* to = wide.get() + panel * size + k * b.stride;
      for (Index col = 0; col < b.stride; col += L::width) {
        const L cells = load_ahead(from + col, L::width);
        widened<2>(cells, 0).store(to + col);
        widened<2>(cells, 1).store(to + b.stride + col);
      }
    }
  }
  tile_product<S>(c, a, {wide.get(), b.stride}, start, nullptr, size);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
