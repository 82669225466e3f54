// The arithmetic that a backend can be asked to multiply in.
#pragma once

#include <array>
#include <string_view>

namespace maskattn {

/// Of matrix products, and on a GPU of attention. Tensors, sums and all else are fp32 in any case.
enum class Precision {
  fp32,
  tf32,  ///< On a GPU. Matrix products round their inputs to 11 bits, and attention stays fp32.
  bf16,  ///< Inputs are rounded to 8 bits.
  int8,  ///< On a CPU, for inference. Products with a parameter take both factors as scaled bytes.
};

constexpr auto names(Precision /*tag*/) { return std::to_array<std::string_view>({"fp32", "tf32", "bf16", "int8"}); }

namespace detail {

constexpr std::string_view name_of(Precision precision) { return names(precision)[static_cast<int>(precision)]; }

}  // namespace detail
}  // namespace maskattn
