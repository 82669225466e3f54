// Which format of the microkernel a product runs in.
#pragma once

#include <algorithm>
#include <concepts>

#include "maskattn/backend/cpu/amx.hpp"
#include "maskattn/backend/cpu/bf16.hpp"
#include "maskattn/backend/cpu/int8.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Whether a right-hand side is large enough to gain from a lower precision.
constexpr bool is_wide(Index rows, Index cols) { return std::min(rows, cols) >= 16; }

/// Calls `use(format)` with the one that multiplies by `b` in this precision. The left-hand side has no say, so a row's
/// result does not depend on the rows beside it.
template <class S, class Use>
void with_format([[maybe_unused]] Precision precision, MatrixView<const S> b, const Use& use) {
  if constexpr (std::same_as<S, float>) {
    [[maybe_unused]] const bool wide = is_wide(b.rows, b.cols);
#if MASKATTN_AMX
    if (wide && precision == Precision::bf16 && Amx::permitted()) return use(Amx{});
#endif
#if MASKATTN_BF16
    if (wide && precision == Precision::bf16) return use(Bf16{});
#endif
#if MASKATTN_INT8
    if (wide && precision == Precision::int8) return use(Int8{});
#endif
  }
  use(Plain<S>{});
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
