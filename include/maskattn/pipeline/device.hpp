// Where models are built: a backend with the sublayers that it knows, behind one type that a .cu file can hand over.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "maskattn/backend/precision.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/distributed/ranks.hpp"
#include "maskattn/layers/config.hpp"
#include "maskattn/layers/sublayer_table.hpp"
#include "maskattn/models/objective.hpp"

namespace maskattn {
namespace detail {
class TokenModel;
}  // namespace detail

/// What `cpu_device` and `cuda_device` make. The default is no device. Its members are for the library.
struct ProgramDevice {
  SublayerTable sublayers{};
  std::optional<Objective> only{};       ///< Set if it builds one type of model.
  std::optional<Precision> precision{};  ///< Of the models that it builds.

  /// The config that `build` would end up with. It needs no hardware.
  std::function<ModelConfig(Objective, const ModelConfig&)> resolve{};

  /// Without an `Rng` the weights are left for a loader to fill.
  std::function<std::shared_ptr<detail::TokenModel>(Objective, const ModelConfig&, std::optional<Rng>)> build{};

  /// Throws if the hardware is absent, and tells `note` what it found. If `hosts` is not null and gradients must travel
  /// another way, it returns the ranks for that.
  std::function<std::shared_ptr<Ranks>(Precision, Ranks* hosts, const std::function<void(const std::string&)>& note)>
      open{};

  explicit operator bool() const { return build != nullptr; }
};

}  // namespace maskattn
