// Normal random numbers in bulk, with exactly the bits that `Rng::normal` gives one at a time.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <span>

#include "maskattn/backend/cpu/parallel.hpp"
#include "maskattn/core/random.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The Box-Muller transform for a block of floats. Taylor series in double precision come close to the scalar formula,
/// and by Ziv's rounding test a float is certain if both ends of their error round to it. About one in a thousand is
/// not, and takes the scalar formula.
class NormalBlock {
 public:
  static constexpr Index size = 64;

  /// Each step has a loop of its own: as one chain they are too long for the processor to overlap two packets.
  static void fill(float* out, Index first, Rng rng, double deviation) {
    std::array<L, size / L::width> radii;
    std::array<L, size / L::width> turns;
    auto counter = 2 * (__builtin_convertvector(L::ramp(0).vector(), L::Bits) + static_cast<std::uint64_t>(first));
    for (std::size_t n = 0; n < radii.size(); ++n, counter += 2 * L::width) {
      radii[n] = 1 - uniform(rng.bits_at(counter));
      turns[n] = uniform(rng.bits_at(counter + 1));
    }
    for (L& radius : radii) radius = -2 * logarithm(radius);

    std::array<float, size> other_ends;
    for (std::size_t n = 0; n < radii.size(); ++n) {
      const L x = sqrt(radii[n]) * cosine_of_turns(turns[n]);
      store_rounded(out + n * L::width, deviation * (x - error));
      store_rounded(&other_ends[n * L::width], deviation * (x + error));
    }
    if (same_bits(out, other_ends.data())) return;
    for (Index i = 0; i < size; ++i) {
      if (out[i] != other_ends[i]) out[i] = static_cast<float>(deviation * rng.normal(first + i));
    }
  }

 private:
  using L = Lanes<double>;

  /// A bound on the absolute error. Each series is good to 5e-14, and the radius is below 9.
  static constexpr double error = 2e-12;

  static MASKATTN_INLINE L uniform(L::Bits bits) {
    return L::converted(__builtin_bit_cast(L::Integers, bits >> 11)) * 0x1p-53;
  }

  /// log(1 + t) = 2 artanh(t / (2 + t))
  static MASKATTN_INLINE L logarithm(L x) {
    const auto [n, t] = simd::ReducedLog<double>::of(x);
    const L s = t / (2 + t);
    const L series = long_polynomial(s * s, 2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2.0);
    return mul_add(n, std::numbers::ln2, s * series);
  }

  /// cos(2 pi u), for u in [0, 1), as the sine of an angle between -pi / 2 and pi / 2.
  static MASKATTN_INLINE L cosine_of_turns(L u) {
    const L angle = (abs(u - 0.5) - 0.25) * (2 * std::numbers::pi);
    return angle * long_polynomial(angle * angle, 1.0 / 355687428096000, -1.0 / 1307674368000, 1.0 / 6227020800,
                                   -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1.0);
  }

  static bool same_bits(const void* a, const void* b) { return std::memcmp(a, b, size * sizeof(float)) == 0; }

  static MASKATTN_INLINE void store_rounded(float* to, L x) {
    const auto floats = __builtin_convertvector(x.vector(), VectorOf<float, L::width>::Type);
    std::memcpy(to, &floats, sizeof floats);
  }
};

/// out[i] = deviation * rng.normal(i)
template <class S>
void fill_normal(std::span<S> out, const Rng& rng, double deviation) {
  const auto one_by_one = [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) out[i] = static_cast<S>(deviation * rng.normal(i));
  };
  // Kernels flush denormal numbers to zero, and such a deviation could make some.
  if (std::abs(deviation) < 1e-10) return one_by_one(0, std::ssize(out));
  constexpr Index block = NormalBlock::size;
  const Index blocks = std::ssize(out) / block;
  parallel_for(blocks, (Lanes<S>::single ? 8 : 128) * element_cost * block, [&](Index n) {
    if constexpr (Lanes<S>::single) {
      NormalBlock::fill(&out[n * block], n * block, rng, deviation);
    } else {
      one_by_one(n * block, (n + 1) * block);
    }
  });
  one_by_one(blocks * block, std::ssize(out));
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
