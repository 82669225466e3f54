// The precision of the calling thread's matrix products.
#pragma once

#include <utility>

#include "maskattn/backend/concept.hpp"
#include "maskattn/backend/precision.hpp"

namespace maskattn {

struct CpuOptions {
  Precision precision = Precision::fp32;
};

namespace detail {

/// What the innermost `CpuScope` asked for. Each file's kernels follow it as far as their instruction set can.
inline Precision& wanted_cpu_precision() {
  thread_local Precision wanted = Precision::fp32;
  return wanted;
}

}  // namespace detail

inline namespace MASKATTN_ISA {

/// Sets the precision of `Cpu<float>` for as long as it lives: on the calling thread, and in the work that the library
/// shares out from there. Threads in different precisions may share a model. Your own tasks each need their own scope.
///
///     const CpuScope scope({.precision = Precision::int8});
class CpuScope {
 public:
  /// What holds on this thread.
  static CpuOptions current() { return {detail::wanted_cpu_precision()}; }

  explicit CpuScope(const CpuOptions& options)
      : outer_(std::exchange(detail::wanted_cpu_precision(), options.precision)) {}
  CpuScope(const CpuScope&) = delete;
  CpuScope& operator=(const CpuScope&) = delete;
  ~CpuScope() { detail::wanted_cpu_precision() = outer_; }

  /// Whether this file is compiled with the instructions for a precision. If not, a scope that asks for it gets fp32.
  static constexpr bool supports(Precision precision) {
    return precision == Precision::fp32 || (precision == Precision::bf16 && MASKATTN_BF16 != 0) ||
           (precision == Precision::int8 && MASKATTN_INT8 != 0);
  }

 private:
  Precision outer_;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn
