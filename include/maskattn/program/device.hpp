// A backend with its sublayers behind one type, which a .cu file can hand to a .cpp file.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "maskattn/backend/precision.hpp"
#include "maskattn/core/access.hpp"
#include "maskattn/distributed/ranks.hpp"

namespace maskattn {

struct Recipe;

namespace detail::cli {

class Engine;

struct Device {
  /// Throws unless this device can build the recipe's stacks.
  std::function<void(const Recipe&)> check_stacks;

  /// Throws if the hardware is absent. The engine belongs to the calling thread. `ranks` may be null.
  std::function<std::shared_ptr<Engine>(Precision precision, Ranks* ranks)> open;

  explicit operator bool() const { return open != nullptr; }
};

}  // namespace detail::cli

/// What `cuda_device` makes and `run_program` takes. The default is no device.
class ProgramDevice {
 public:
  ProgramDevice() = default;

 private:
  friend detail::Access;

  explicit ProgramDevice(detail::cli::Device device) : device_(std::move(device)) {}
  const detail::cli::Device& state() const { return device_; }

  detail::cli::Device device_;
};

}  // namespace maskattn
