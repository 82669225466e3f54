// Deterministic atomic sums. They use a wide fixed-point accumulator (a Kulisch accumulator), because integer addition
// does not depend on its order.
#pragma once

#include <algorithm>
#include <bit>

#include "maskattn/backend/cuda/memory.hpp"
#include "maskattn/backend/cuda/threads.hpp"

namespace maskattn::detail::gpu {

/// The sum of digits[i] 2^(32 i - 119), which holds every float down to 1e-29 exactly. A digit's upper 32 bits hold the
/// carries of up to 2^31 additions.
struct ExactSum {
  static constexpr int length = 8;
  unsigned long long digits[length];

  /// x must be finite.
  MASKATTN_DEVICE void add(float x) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const int place = static_cast<int>(bits >> 23 & 0xFF) - 31;  // of the significand's last bit
    if (place <= -24) return;
    const std::uint64_t significand = (bits & 0x7FFFFF) | 0x800000;
    const std::uint64_t wide = place < 0 ? significand >> -place : significand << place % 32;
    MASKATTN_UNROLL for (int i = 0; i < 2; ++i) {
      const std::uint64_t digit = wide >> 32 * i & 0xFFFFFFFF;
      if (digit != 0) atomic_add(&digits[std::max(place, 0) / 32 + i], x < 0 ? -digit : digit);
    }
  }
};

/// The sums for every element of a contiguous tensor. A small one has several copies, so that fewer atomics collide.
struct ExactSums {
  float* tensor = nullptr;
  Index size = 0;
  int copies = 0;
  ExactSum* sums = nullptr;  ///< [copies, size]

  static int copies_for(Index size) { return static_cast<int>(std::clamp<Index>((Index{1} << 15) / size, 1, 32)); }

  MASKATTN_DEVICE void add(float* element, float x) const {
    if (std::isfinite(x)) {
      sums[(thread_index() + block_index()) % copies * size + (element - tensor)].add(x);
    } else {
      atomic_add(element, x);  // infinities and NaN sum the same in any order
    }
  }
};

/// Adds the sums to their tensor.
template <class S>
struct ExactSumKernel : KernelByThread {
  ExactSums of;

  MASKATTN_DEVICE void operator()() const {
    if (item() >= of.size) return;
    unsigned long long digits[ExactSum::length] = {};
    for (int copy = 0; copy < of.copies; ++copy) {
      MASKATTN_UNROLL for (int i = 0; i < ExactSum::length; ++i) digits[i] +=
          of.sums[copy * of.size + item()].digits[i];
    }
    double total = 0;
    MASKATTN_UNROLL for (int i = ExactSum::length - 1; i >= 0; --i) {
      total = total * 0x1p32 + static_cast<double>(static_cast<long long>(digits[i]));
    }
    of.tensor[item()] += static_cast<S>(total * 0x1p-119);
  }
};

}  // namespace maskattn::detail::gpu
