// Eigen's SIMD packets behind the lane interface. Nothing else touches `Eigen::internal`, and only the formats
// (bf16.hpp, amx.hpp, int8.hpp) have intrinsics too.
#pragma once

// nvcc turns Eigen's vectorisation off, and the linker would then pick either version of each template.
#if defined(__CUDACC__)
#error "the CPU backend belongs in a .cpp file. In a .cu file, include <maskattn/cuda.hpp>"
#endif

// GCC 12 warns about the deliberately undefined vectors in its own AVX-512 header, wherever they are inlined, and
// about any packet that is a template argument.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wignored-attributes"
#endif

#include <Eigen/Core>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <utility>

#include "maskattn/backend/concept.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

namespace packets = Eigen::internal;

// Eigen 3.4 lacks some integer packets, so work on bits uses the vector types of GCC and Clang.
template <class T, Index Width>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(T) * Width)]] = T;
};

template <class S>
struct Lanes {
  using Scalar = S;
  using L = Lanes;
  using Packet = typename packets::packet_traits<S>::type;
  static constexpr Index width = packets::unpacket_traits<Packet>::size;
  static constexpr bool single = std::same_as<S, float>;
  static constexpr S infinity = std::numeric_limits<S>::infinity();

  /// Comparisons and `select` use the compiler's vectors, not Eigen's packets, so that AVX-512 keeps flags in its mask
  /// registers and a comparison of constants folds.
  using Vector = typename VectorOf<S, width>::Type;

  struct Flags {
    decltype(Vector{} < Vector{}) bits;

    friend MASKATTN_INLINE Flags operator&(Flags a, Flags b) { return {a.bits & b.bits}; }
    friend MASKATTN_INLINE Flags unless(Flags a, Flags b) { return {a.bits & ~b.bits}; }
    friend MASKATTN_INLINE bool all_lanes(Flags a) { return !packets::predux_any(std::bit_cast<Packet>(~a.bits)); }
  };

  Packet packet;

  Lanes() = default;
  MASKATTN_INLINE Lanes(S value) : packet(packets::pset1<Packet>(value)) {}

  static MASKATTN_INLINE L of(Packet value) {
    L lanes;
    lanes.packet = value;
    return lanes;
  }

  /// first, first + 1, ...
  static MASKATTN_INLINE L ramp(Index first) { return of(packets::plset<Packet>(static_cast<S>(first))); }

  /// True in the first `count` lanes.
  static MASKATTN_INLINE Flags first(Index count) { return ramp(0) < L(static_cast<S>(count)); }

  static MASKATTN_INLINE L load(const S* from) { return of(packets::ploadu<Packet>(from)); }
  MASKATTN_INLINE void store(S* to) const { packets::pstoreu(to, packet); }

  /// A load that stays in a register. Otherwise GCC repeats it as the memory operand of each use.
  static MASKATTN_INLINE L load_once(const S* from) {
    L x = load(from);
#if defined(__GNUC__) && !defined(__clang__) && defined(EIGEN_VECTORIZE_AVX)
    asm("" : "+v"(x.packet));
#endif
    return x;
  }

  /// A masked load of at most `count` numbers. The other lanes are zero.
  static MASKATTN_INLINE L load(const S* from, Index count) {
    if (count >= width) [[likely]] {
      return load(from);
    }
#if defined(EIGEN_VECTORIZE_AVX512)
    if constexpr (single) return of(_mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), from));
#elif defined(EIGEN_VECTORIZE_AVX)
    if constexpr (single) return of(_mm256_maskload_ps(from, std::bit_cast<__m256i>(first(count))));
#endif
    return gather(from, 1, count);
  }

  MASKATTN_INLINE void store(S* to, Index count) const {
    if (count >= width) [[likely]] {
      return store(to);
    }
#if defined(EIGEN_VECTORIZE_AVX512)
    if constexpr (single) return _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), packet);
#elif defined(EIGEN_VECTORIZE_AVX)
    if constexpr (single) return _mm256_maskstore_ps(to, std::bit_cast<__m256i>(first(count)), packet);
#endif
    scatter(*this, to, 1, count);
  }

  static L gather(const S* from, Index stride, Index count) {
    std::array<S, width> numbers{};
    for (Index i = 0; i < std::min(count, width); ++i) numbers[i] = from[i * stride];
    return load(numbers.data());
  }

  static void scatter(L x, S* to, Index stride, Index count) {
    std::array<S, width> numbers;
    x.store(numbers.data());
    for (Index i = 0; i < std::min(count, width); ++i) to[i * stride] = numbers[i];
  }

  static MASKATTN_INLINE void transpose(std::array<L, width>& square) {
    if constexpr (width == 16) {  // Eigen 3.4's takes twice the shuffles, and goes through memory
      swap_blocks<width / 2>(square, std::make_integer_sequence<int, width>{});
    } else {
      packets::PacketBlock<Packet, width> block;
      MASKATTN_UNROLL for (Index i = 0; i < width; ++i) block.packet[i] = square[i].packet;
      packets::ptranspose(block);
      MASKATTN_UNROLL for (Index i = 0; i < width; ++i) square[i].packet = block.packet[i];
    }
  }

  /// Recursive transpose: swaps the off-diagonal blocks of this size, then those of each smaller size.
  template <int Size, int... I>
  static MASKATTN_INLINE void swap_blocks(std::array<L, width>& square, std::integer_sequence<int, I...> lanes) {
    MASKATTN_UNROLL for (Index pair = 0; pair < width / 2; ++pair) {
      const Index row = pair / Size * 2 * Size + pair % Size;
      const auto x = std::bit_cast<Vector>(square[row]);
      const auto y = std::bit_cast<Vector>(square[row + Size]);
      square[row] = std::bit_cast<L>(__builtin_shufflevector(x, y, (I & Size ? I - Size + width : I)...));
      square[row + Size] = std::bit_cast<L>(__builtin_shufflevector(x, y, (I & Size ? I + width : I + Size)...));
    }
    if constexpr (Size > 1) swap_blocks<Size / 2>(square, lanes);
  }

  /// Lane i is the sum of `square[i]`. That takes far fewer shuffles than summing each packet by itself.
  static MASKATTN_INLINE L sums(std::array<L, width>& square) {
    MASKATTN_UNROLL for (Index count = width / 2; count > 0; count /= 2) {
      MASKATTN_UNROLL for (Index i = 0; i < count; ++i) {
        square[i] = add_neighbours(square[2 * i], square[2 * i + 1], std::make_integer_sequence<int, width>{});
      }
    }
    return square[0];
  }

  /// a[0] + a[1], a[2] + a[3], ..., b[0] + b[1], ...
  template <int... I>
  static MASKATTN_INLINE L add_neighbours(L a, L b, std::integer_sequence<int, I...> /*lanes*/) {
    const auto x = std::bit_cast<Vector>(a);
    const auto y = std::bit_cast<Vector>(b);
    return std::bit_cast<L>(__builtin_shufflevector(x, y, (2 * I)...) + __builtin_shufflevector(x, y, (2 * I + 1)...));
  }

  MASKATTN_INLINE S sum() const { return packets::predux(packet); }
  MASKATTN_INLINE S largest() const { return packets::predux_max(packet); }

  friend MASKATTN_INLINE L operator-(L a) { return of(packets::pnegate(a.packet)); }
  friend MASKATTN_INLINE L operator+(L a, L b) { return of(packets::padd(a.packet, b.packet)); }
  friend MASKATTN_INLINE L operator-(L a, L b) { return of(packets::psub(a.packet, b.packet)); }
  friend MASKATTN_INLINE L operator*(L a, L b) { return of(packets::pmul(a.packet, b.packet)); }
  friend MASKATTN_INLINE L operator/(L a, L b) { return of(packets::pdiv(a.packet, b.packet)); }
  friend MASKATTN_INLINE Flags operator<(L a, L b) { return {a.vector() < b.vector()}; }
  friend MASKATTN_INLINE Flags operator<=(L a, L b) { return {a.vector() <= b.vector()}; }
  friend MASKATTN_INLINE Flags operator==(L a, L b) { return {a.vector() == b.vector()}; }
  friend MASKATTN_INLINE L select(Flags c, L a, L b) {
    return of(__builtin_bit_cast(Packet, c.bits ? a.vector() : b.vector()));
  }
  friend MASKATTN_INLINE L mul_add(L a, L b, L c) { return of(packets::pmadd(a.packet, b.packet, c.packet)); }
  friend MASKATTN_INLINE L reciprocal(L a) { return L(1) / a; }
  friend MASKATTN_INLINE L abs(L a) { return of(packets::pabs(a.packet)); }
  friend MASKATTN_INLINE L floor(L a) { return of(packets::pfloor(a.packet)); }

  /// Maximum and minimum. With a NaN, either operand may be returned.
  friend MASKATTN_INLINE L larger(L a, L b) { return of(packets::pmax(a.packet, b.packet)); }
  friend MASKATTN_INLINE L smaller(L a, L b) { return of(packets::pmin(a.packet, b.packet)); }

  /// Correctly rounded, which Eigen 3.4's is not: a mask may compare the root of 16 with 4.
  friend MASKATTN_INLINE L sqrt(L a) {
    if constexpr (single) {
#if defined(EIGEN_VECTORIZE_AVX512)
      return of(_mm512_sqrt_ps(a.packet));
#elif defined(EIGEN_VECTORIZE_AVX)
      return of(_mm256_sqrt_ps(a.packet));
#elif defined(EIGEN_VECTORIZE_SSE)
      return of(_mm_sqrt_ps(a.packet));
#endif
    }
    return each(a, [](S x) { return std::sqrt(x); });
  }

  // Double precision is for checking, so it takes the standard library's functions lane by lane.

  /// Exactly zero at minus infinity, which is how a softmax hides a key.
  friend MASKATTN_INLINE L exp(L a) {
    if constexpr (single) {
      // Range reduction: exp(a) = 2^n exp(r), with an integer n and |r| <= ln(2) / 2. Adding `magic` rounds to n and
      // leaves n + 127 in the low bits. At the two limits that is the exponent of zero or of infinity.
      const L x = of(packets::pmin(packets::pmax(a.packet, L(-88).packet), L(89).packet));  // keeps a NaN
      const L rounded = mul_add(x, L(std::numbers::log2e_v<S>), L(magic));
      const L n = rounded - L(magic);
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
      const L r = mul_add(n, L(-std::numbers::ln2_v<S>), x);
#else
      const L r = mul_add(n, L(2.12194440e-4F), mul_add(n, L(-0.693359375F), x));  // the first product is exact
#endif
      return reduced_exp(r, rounded);
    } else {
      return each(a, [](S x) { return std::exp(x); });
    }
  }

  /// Exact for an integer.
  friend MASKATTN_INLINE L exp2(L a) {
    if constexpr (single) {
      const L x = of(packets::pmin(packets::pmax(a.packet, L(-127).packet), L(128).packet));
      const L rounded = x + L(magic);
      return reduced_exp((x - (rounded - L(magic))) * L(std::numbers::ln2_v<S>), rounded);
    } else {
      return each(a, [](S x) { return std::exp2(x); });
    }
  }

  /// Of a normal number above zero. It is exact for a power of two.
  friend MASKATTN_INLINE L log2(L a) {
    if constexpr (single) {
      // a = 2^n (1 + t), where 1 + t lies between sqrt(1/2) and sqrt(2).
      const auto n = (a.bits() - std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<S> / 2)) >> 23;
      const L t = from_bits(a.bits() - (n << 23)) - L(1);
      L series(-0.145744504F);  // the minimax polynomial of log2(1 + t) / t; absolute error 5e-8
      MASKATTN_UNROLL for (const S c : {0.236890464F, -0.250069066F, 0.286707445F, -0.360087213F, 0.480939445F,
                                        -0.721357149F, 1.44269477F}) {
        series = mul_add(series, t, L(c));
      }
      return mul_add(series, t, from_integers(n));
    } else {
      return each(a, [](S x) { return std::log2(x); });
    }
  }

  /// Divides by the power of two that brings a number near 1, and returns its exponent. Zero, infinity and NaN stay.
  friend MASKATTN_INLINE L take_exponent(L& a) {
    if constexpr (single) {
      auto biased = (a.bits() >> 23) & 255;
      biased = biased < 253 ? biased : 253;
      a = a * from_bits((254 - biased) << 23);
      return from_integers(biased - 127);
    } else {
      const L exponent = each(a, [](S x) { return std::isfinite(x) && x != 0 ? std::logb(x) : 0; });
      const L half = floor(exponent * L(0.5));  // 2^-exponent may be out of range
      a = a * exp2(-half) * exp2(half - exponent);
      return exponent;
    }
  }

  friend MASKATTN_INLINE L log(L a) {
    if constexpr (single) return of(packets::plog(a.packet));
    return each(a, [](S x) { return std::log(x); });
  }

  friend MASKATTN_INLINE L tanh(L a) {
    if constexpr (single) return of(packets::ptanh(a.packet));
    return each(a, [](S x) { return std::tanh(x); });
  }

  /// In single precision, formula 7.1.26 of Abramowitz and Stegun.
  friend MASKATTN_INLINE L erf(L a) {
    if constexpr (single) {
      const L t = L(1) / mul_add(abs(a), L(0.3275911F), L(1));
      L series(1.061405429F);
      MASKATTN_UNROLL for (const S c : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
        series = mul_add(series, t, L(c));
      }
      const L size = L(1) - series * t * exp(-(a * a));
      return select(a < L(0), -size, size);
    }
    return each(a, [](S x) { return std::erf(x); });
  }

 private:
  using Integers = decltype(Flags::bits);

  static constexpr float magic = 0x1.8p23F + 127;

  MASKATTN_INLINE Vector vector() const { return __builtin_bit_cast(Vector, packet); }
  MASKATTN_INLINE Integers bits() const { return __builtin_bit_cast(Integers, packet); }
  static MASKATTN_INLINE L from_bits(Integers x) { return of(__builtin_bit_cast(Packet, x)); }
  static MASKATTN_INLINE L from_integers(Integers n) {
    return of(__builtin_bit_cast(Packet, __builtin_convertvector(n, Vector)));
  }

  /// 2^n exp(r), for |r| <= ln(2) / 2 and `rounded` = n + `magic`.
  static MASKATTN_INLINE L reduced_exp(L r, L rounded) {
    L series(0.00829027214F);  // the minimax polynomial with exp(0) = 1; relative error 1e-7
    MASKATTN_UNROLL for (const S c : {0.0418981598F, 0.166676381F, 0.499991478F, 0.999999706F, 1.0F}) {
      series = mul_add(series, r, L(c));
    }
    using Bits = typename VectorOf<std::uint32_t, width>::Type;
    return series * std::bit_cast<L>(std::bit_cast<Bits>(rounded) << 23);
  }

  template <class F>
  static L each(L a, F f) {
    std::array<S, width> numbers;
    a.store(numbers.data());
    for (S& x : numbers) x = f(x);
    return load(numbers.data());
  }
};

/// The number of vector registers in the instruction set.
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
inline constexpr int vector_registers = 32;
#else
inline constexpr int vector_registers = 16;
#endif

/// Treats denormal numbers as zero until the end of the scope. A sharp softmax makes many, and each is slow.
class FlushDenormals {
 public:
#if defined(EIGEN_VECTORIZE_SSE)
  FlushDenormals() { _mm_setcsr(mode_ | 0x8040U); }
  ~FlushDenormals() { _mm_setcsr(mode_); }
#else
  FlushDenormals() = default;
#endif
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

#if defined(EIGEN_VECTORIZE_SSE)
 private:
  unsigned mode_ = _mm_getcsr();
#endif
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
