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
  bool fixed_decoder = false;            ///< The model's type settles the decoder's stack.

  /// The config that `build` would end up with. It needs no hardware.
  std::function<ModelConfig(Objective, const ModelConfig&)> resolve{};

  /// Without an `Rng` the weights are left for a loader to fill.
  std::function<std::shared_ptr<detail::TokenModel>(Objective, const ModelConfig&, std::optional<Rng>)> build{};

  struct Opened {
    std::string hardware{};          ///< Worth telling the user, or empty.
    std::string warning{};           ///< If the precision cannot be had.
    std::shared_ptr<Ranks> ranks{};  ///< If gradients travel another way than through `hosts`.
  };

  /// Throws if the hardware is absent. `hosts` is null for a process that works alone.
  std::function<Opened(Precision, Ranks* hosts)> open{};

  explicit operator bool() const { return build != nullptr; }
};

}  // namespace maskattn
