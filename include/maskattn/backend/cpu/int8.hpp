// Products in int8: each cell holds four numbers that follow each other in a sum, and each run of cells has a scale.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "maskattn/backend/cpu/rows.hpp"
#include "maskattn/backend/cpu/tile.hpp"

#if MASKATTN_INT8
namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// A run of inputs is x = origin + step * byte, from its least to its greatest. A run of weights is w = step * byte.
/// So the sum of x w is x.step * w.step * (the sum of the bytes' products) + x.origin * (the sum of w), and two cells
/// close a run: its step, and then its origin or its sum.
struct Int8 {
  using Scalar = float;
  using L = Lanes<float>;
  using Whole = VectorOf<std::int32_t, L::width>::Type;
  struct Sum {
    Whole lanes;
    MASKATTN_INLINE Sum(std::int32_t each = 0) : lanes(Whole{} + each) {}
  };
  static constexpr Precision precision = Precision::int8;
  static constexpr Index cell_numbers = 4;
  static constexpr Index run_numbers =
      128;  ///< Twice as many are a fifth faster, but change a third more translations.
  static constexpr Index closing_cells = 2;

#if defined(MASKATTN_VNNI)
  static constexpr int tile_rows = 6;
  static constexpr float middle = 128;  ///< Of the inputs' bytes, which these instructions take as unsigned.
#else
  static constexpr int tile_rows = 4;  // which leaves registers for the steps between
  static constexpr float middle = 0;
#endif

  static MASKATTN_INLINE Sum add_products(L a, L b, Sum sum) {
    sum.lanes = dot(std::bit_cast<Bytes>(a), std::bit_cast<Bytes>(b), sum.lanes);
#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__)
    asm("" : "+v"(sum.lanes));  // Left alone, GCC keeps each sum in two types, and spills half of them.
#endif
    return sum;
  }

  static MASKATTN_INLINE L close(Sum sum, L x_step, L x_origin, L w_step, L w_sum) {
    const L products = std::bit_cast<L>(__builtin_convertvector(sum.lanes, Reals));
    return mul_add(products, x_step * w_step, x_origin * w_sum);
  }

  /// The cells of one run of adjacent numbers. If one is not finite, the step is NaN, and so is every product.
  static void encode(float* cells, const float* x, Index count, Side side) {
    L highest(x[0]);
    L lowest(x[0]);
    L poison(0);
    for_each_packet<float>(count, [&](Index c, Index n) {
      const L each = only_first(n, L::load(x + c, n), x[0]);
      highest = larger(highest, each);
      lowest = smaller(lowest, each);
      poison = mul_add(each, L(0), poison);
    });
    const float high = highest.largest();
    const float low = -(-lowest).largest();
    const bool inputs = side == Side::left;
    const float centre = inputs ? high / 2 + low / 2 : 0;
    const float step = std::max(high - centre, centre - low) / 127;
    const L inverse(step >= std::numeric_limits<float>::min() ? 1 / step : 0);

    // Adding `magic` rounds to a whole number, whose lowest bits are then those of the sum.
    const L magic(0x1.8p23F + (inputs ? middle : 0));
    auto* bytes = reinterpret_cast<std::byte*>(cells);
    const Index used = ceil_div(count, cell_numbers);
    L total(0);
    for_each_packet<float>(count, [&](Index c, Index n) {
      const L rounded = mul_add(only_first(n, L::load(x + c, n) - L(centre)), inverse, magic);
      const Narrow lowest_bytes = lowest_byte_of_each(std::bit_cast<Whole>(rounded));
      std::memcpy(bytes + c, &lowest_bytes, round_up(n, cell_numbers));
      total = total + (rounded - magic);
    });
    cells[used] = step + poison.sum();
    cells[used + 1] = inputs ? centre - middle * step : step * total.sum();
  }

 private:
  using Reals = VectorOf<float, L::width>::Type;
  using Narrow = VectorOf<std::int8_t, L::width>::Type;
  using Bytes = VectorOf<std::int8_t, 4 * L::width>::Type;

  /// GCC would do `__builtin_convertvector` lane by lane.
  static MASKATTN_INLINE Narrow lowest_byte_of_each(Whole x) {
#if defined(__aarch64__)
    const auto all = Bytes(x);
    return __builtin_shufflevector(all, all, 0, 4, 8, 12);
#elif defined(__AVX512F__)
    return Narrow(_mm512_maskz_cvtepi32_epi8(0xFFFF, __m512i(x)));
#else
    const auto halves = Whole(_mm256_shuffle_epi8(__m256i(x), _mm256_set1_epi32(0x0C080400)));
    return Narrow(__builtin_shufflevector(halves, halves, 0, 4));
#endif
  }

  static MASKATTN_INLINE Whole dot(Bytes a, Bytes b, Whole sum) {
#if defined(MASKATTN_VNNI) && defined(__AVX512F__)
    return Whole(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
#elif defined(MASKATTN_VNNI)
    return Whole(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(a), __m256i(b)));
#elif defined(__aarch64__)
    return Whole(vdotq_s32(int32x4_t(sum), int8x16_t(a), int8x16_t(b)));
#elif defined(__AVX512F__)
    // One factor must be unsigned, so a's sign moves to b. Bytes within 127 cannot saturate the sum of a pair.
    const __m512i pairs = _mm512_maddubs_epi16(_mm512_abs_epi8(__m512i(a)), __m512i(a < 0 ? -b : b));
    return sum + Whole(_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
#else
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(__m256i(a)), _mm256_sign_epi8(__m256i(b), __m256i(a)));
    return sum + Whole(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#endif
  }
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
#endif
