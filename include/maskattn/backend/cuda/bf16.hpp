// The two input types of matrix products, fp32 and bf16, as pairs of numbers.
#pragma once

#include <bit>
#include <cstdint>

#include "maskattn/backend/cuda/intrinsics.hpp"

namespace maskattn::detail::gpu {

/// Only ever copied and given to tensor cores, so it has no arithmetic.
enum class Bf16 : std::uint16_t {};

template <class T>
struct Pair;

template <>
struct alignas(8) Pair<float> {
  float numbers[2];

  static MASKATTN_DEVICE Pair of(float first, float second) { return {{first, second}}; }
  MASKATTN_DEVICE float first() const { return numbers[0]; }
  MASKATTN_DEVICE float second() const { return numbers[1]; }
};

template <>
struct Pair<Bf16> {
  std::uint32_t bits;

  static MASKATTN_DEVICE Pair of(float first, float second) { return {pack_bf16(first, second)}; }
  MASKATTN_DEVICE float first() const { return std::bit_cast<float>(bits << 16); }
  MASKATTN_DEVICE float second() const { return std::bit_cast<float>(bits & 0xFFFF0000U); }
};

}  // namespace maskattn::detail::gpu
