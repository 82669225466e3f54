// The definition of `load_model`, which chooses the CPU.
#pragma once

#include <string>

#include "maskattn/maskattn.hpp"
#include "maskattn/model.hpp"
#include "maskattn/pipeline/make_device.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn {

inline namespace MASKATTN_ISA {

MASKATTN_API AnyModel load_model(const std::filesystem::path& path, const ModelOptions& options) {
  ProgramDevice device = options.device ? options.device : cpu_device(SublayerRegistry<>::standard());
  device.precision = options.precision;
  const ProgramDevice::Opened opened = device.open(options.precision.value_or(Precision::fp32), nullptr);
  AnyModel model = detail::load_on(device, path, options.weights);
  if (!opened.warning.empty()) model.warnings.push_back(opened.warning);
  return model;
}

}  // namespace MASKATTN_ISA

}  // namespace maskattn
// NOLINTEND(misc-definitions-in-headers)
