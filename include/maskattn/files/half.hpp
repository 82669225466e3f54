// The two 16-bit floating-point formats that files hold.
#pragma once

#include <bit>
#include <cstdint>

namespace maskattn::detail {

inline float from_bfloat16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

inline float from_float16(std::uint16_t bits) {
  const std::uint32_t exponent = bits >> 10U & 0x1FU;
  const std::uint32_t mantissa = bits & 0x3FFU;
  const std::uint32_t rebiased = exponent == 0x1F ? 0xFF : exponent + (127 - 15);
  const float magnitude =
      exponent == 0 ? static_cast<float>(mantissa) * 0x1p-24F : std::bit_cast<float>(rebiased << 23U | mantissa << 13U);
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

}  // namespace maskattn::detail
