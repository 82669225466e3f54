// Eigen's SIMD packets behind the lane interface: loads, stores, shuffles and arithmetic. Only the files of this folder
// touch `Eigen::internal`, and only the formats (bf16.hpp, amx.hpp, int8.hpp) have intrinsics too.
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
#include <type_traits>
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

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

/// Functions of lanes are found through their arguments. In this namespace they do not hide those of expressions.
namespace simd {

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
  using Integers = decltype(Vector{} < Vector{});
  using Bits = typename VectorOf<std::conditional_t<single, std::uint32_t, std::uint64_t>, width>::Type;

  struct Flags {
    Integers bits;

    friend MASKATTN_INLINE Flags operator&(Flags a, Flags b) { return {a.bits & b.bits}; }
    friend MASKATTN_INLINE Flags unless(Flags a, Flags b) { return {a.bits & ~b.bits}; }
    friend MASKATTN_INLINE bool any_lane(Flags a) { return packets::predux_any(std::bit_cast<Packet>(a.bits)); }
    friend MASKATTN_INLINE bool all_lanes(Flags a) { return !any_lane(Flags{~a.bits}); }
  };

  Packet packet;

  Lanes() = default;
  MASKATTN_INLINE Lanes(S value) : packet(packets::pset1<Packet>(value)) {}

  static MASKATTN_INLINE L of(Packet value) {
    L lanes;
    lanes.packet = value;
    return lanes;
  }

  MASKATTN_INLINE Vector vector() const { return __builtin_bit_cast(Vector, packet); }
  MASKATTN_INLINE Bits bits() const { return __builtin_bit_cast(Bits, packet); }
  static MASKATTN_INLINE L from_bits(Bits x) { return of(__builtin_bit_cast(Packet, x)); }

  /// Converts any vector of as many numbers.
  static MASKATTN_INLINE L converted(auto numbers) {
    return of(__builtin_bit_cast(Packet, __builtin_convertvector(numbers, Vector)));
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

  MASKATTN_INLINE S front() const { return packets::pfirst(packet); }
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

  /// Maximum and minimum. A NaN in a stays, and one in b may be lost.
  friend MASKATTN_INLINE L larger(L a, L b) { return of(packets::pmax(a.packet, b.packet)); }
  friend MASKATTN_INLINE L smaller(L a, L b) { return of(packets::pmin(a.packet, b.packet)); }

  /// The magnitude of a with the sign of b.
  friend MASKATTN_INLINE L copysign(L a, L b) {
    const Bits sign = L(-0.0).bits();
    return from_bits((a.bits() & ~sign) | (b.bits() & sign));
  }

  friend MASKATTN_INLINE L floor(L a) { return a.rounded_to(packets::pfloor(a.packet)); }
  /// The nearest whole number, and the even one of two.
  friend MASKATTN_INLINE L rint(L a) { return a.rounded_to(packets::print(a.packet)); }

 private:
  /// Without instructions for rounding, Eigen loses the sign of -0.
  MASKATTN_INLINE L rounded_to(Packet whole) const {
#if defined(EIGEN_VECTORIZE_SSE4_1) || defined(__aarch64__)
    return of(whole);
#else
    return copysign(of(whole), *this);
#endif
  }
};

using Floats = Lanes<float>;
using Doubles = Lanes<double>;

/// Applies a scalar function lane by lane.
template <class S, class F>
Lanes<S> each_lane(const F& f, Lanes<S> a, std::same_as<Lanes<S>> auto... others) {
  auto results = a.vector();
  for (Index i = 0; i < Lanes<S>::width; ++i) results[i] = f(a.vector()[i], others.vector()[i]...);
  return Lanes<S>::converted(results);
}

}  // namespace simd

using simd::Lanes;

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
