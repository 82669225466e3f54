// `Cuda<float>` in each of its precisions, on a real device or an emulated one.
#pragma once

#include <maskattn/cuda.hpp>
#include <string>

#include "conformance/subject.hpp"

namespace conformance {

inline void for_each_precision(const std::string& device, const SubjectVisitor& visit) {
  const auto in = [&](const char* name, Precision precision, Arithmetic arithmetic) {
    const CudaScope scope({.precision = precision});
    visit({device + " in " + name, arithmetic, scenarios_on<Cuda<float>>()});
  };
  in("fp32", Precision::fp32, Arithmetic::fp32);
  in("tf32", Precision::tf32, Arithmetic::tf32);
  in("bf16", Precision::bf16, Arithmetic::bf16);
}

}  // namespace conformance
