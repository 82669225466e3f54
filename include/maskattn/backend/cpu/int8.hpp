// The int8 format of the GEMM microkernel, with group-wise quantisation. A cell is a 32-bit lane: four neighbours along
// the inner dimension. A run is a quantisation group, which shares one scale.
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

/// Inputs are quantised asymmetrically, x = origin + step * byte, and weights symmetrically, w = step * byte.
/// So x . w = x.step * w.step * (the bytes' dot product) + x.origin * sum(w). Two extra cells end each run: its step,
/// then its origin (inputs) or its sum (weights).
struct Int8 {
  using Scalar = float;
  using L = Lanes<float>;
  using Int32s = VectorOf<std::int32_t, L::width>::Type;
  struct Sum {
    Int32s lanes;
    MASKATTN_INLINE Sum(std::int32_t each = 0) : lanes(Int32s{} + each) {}
  };
  static constexpr Precision precision = Precision::int8;
  static constexpr Index cell_numbers = 4;
  static constexpr Index run_numbers = 128;  ///< 256 is a fifth faster, but changes a third more translations.
  static constexpr Index closing_cells = 2;

#if defined(MASKATTN_VNNI)
  static constexpr int tile_rows = 6;
  static constexpr float zero_point = 128;  ///< Of the inputs, which VNNI takes as unsigned bytes.
#else
  static constexpr int tile_rows = 4;  // leaves registers for the intermediate products
  static constexpr float zero_point = 0;
#endif

  static MASKATTN_INLINE Sum add_products(L a, L b, Sum sum) {
    sum.lanes = dot(std::bit_cast<Bytes>(a), std::bit_cast<Bytes>(b), sum.lanes);
#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__)
    asm("" : "+v"(sum.lanes));  // Left alone, GCC keeps each sum in two types, and spills half of them.
#endif
    return sum;
  }

  static MASKATTN_INLINE L close(Sum sum, L x_step, L x_origin, L w_step, L w_sum) {
    const L products = std::bit_cast<L>(__builtin_convertvector(sum.lanes, Floats));
    return mul_add(products, x_step * w_step, x_origin * w_sum);
  }

  /// Quantises one run of contiguous numbers. If one is not finite, the step is NaN, and so is every product.
  static void encode(float* cells, const float* x, Index count, Side side) {
    L highest(x[0]);
    L lowest(x[0]);
    L nan_if_not_finite(0);
    for_each_packet<float>(count, [&](Index c, Index n) {
      const L each = only_first(n, L::load(x + c, n), x[0]);
      highest = larger(highest, each);
      lowest = smaller(lowest, each);
      nan_if_not_finite = mul_add(each, L(0), nan_if_not_finite);
    });
    const float high = highest.largest();
    const float low = -(-lowest).largest();
    const bool inputs = side == Side::left;
    const float centre = inputs ? high / 2 + low / 2 : 0;
    const float step = std::max(high - centre, centre - low) / 127;
    const L inverse(step >= std::numeric_limits<float>::min() ? 1 / step : 0);

    // Adding `magic` rounds to an integer, and leaves that integer in the low bits of the float.
    const L magic(0x1.8p23F + (inputs ? zero_point : 0));
    auto* bytes = reinterpret_cast<std::byte*>(cells);
    const Index used = ceil_div(count, cell_numbers);
    L total(0);
    for_each_packet<float>(count, [&](Index c, Index n) {
      const L rounded = mul_add(only_first(n, L::load(x + c, n) - L(centre)), inverse, magic);
      const Int8s lowest_bytes = lowest_byte_of_each(std::bit_cast<Int32s>(rounded));
      std::memcpy(bytes + c, &lowest_bytes, round_up(n, cell_numbers));
      total = total + (rounded - magic);
    });
    cells[used] = step + nan_if_not_finite.sum();
    cells[used + 1] = inputs ? centre - zero_point * step : step * total.sum();
  }

  /// The numbers that one run of a weight stands for.
  static void decode(float* x, const float* cells, Index count) {
    const auto* bytes = reinterpret_cast<const signed char*>(cells);
    const float step = cells[ceil_div(count, cell_numbers)];
    for (Index i = 0; i < count; ++i) x[i] = step * static_cast<float>(bytes[i]);
  }

 private:
  using Floats = VectorOf<float, L::width>::Type;
  using Int8s = VectorOf<std::int8_t, L::width>::Type;
  using Bytes = VectorOf<std::int8_t, 4 * L::width>::Type;

  /// GCC would do `__builtin_convertvector` lane by lane.
  static MASKATTN_INLINE Int8s lowest_byte_of_each(Int32s x) {
#if defined(__aarch64__)
    const auto all = Bytes(x);
    return __builtin_shufflevector(all, all, 0, 4, 8, 12);
#elif defined(__AVX512F__)
    return Int8s(_mm512_maskz_cvtepi32_epi8(0xFFFF, __m512i(x)));
#else
    const auto halves = Int32s(_mm256_shuffle_epi8(__m256i(x), _mm256_set1_epi32(0x0C080400)));
    return Int8s(__builtin_shufflevector(halves, halves, 0, 4));
#endif
  }

  static MASKATTN_INLINE Int32s dot(Bytes a, Bytes b, Int32s sum) {
#if defined(MASKATTN_VNNI) && defined(__AVX512F__)
    return Int32s(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
#elif defined(MASKATTN_VNNI)
    return Int32s(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(a), __m256i(b)));
#elif defined(__aarch64__)
    return Int32s(vdotq_s32(int32x4_t(sum), int8x16_t(a), int8x16_t(b)));
#elif defined(__AVX512F__)
    // One factor must be unsigned, so a's sign moves to b. Bytes within 127 cannot saturate the sum of a pair.
    const __m512i pairs = _mm512_maddubs_epi16(_mm512_abs_epi8(__m512i(a)), __m512i(a < 0 ? -b : b));
    return sum + Int32s(_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
#else
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(__m256i(a)), _mm256_sign_epi8(__m256i(b), __m256i(a)));
    return sum + Int32s(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#endif
  }
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
#endif
