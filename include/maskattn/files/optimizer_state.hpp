// What an optimiser remembers between steps, to and from a safetensors file.
#pragma once

#include <cstdint>
#include <string>

#include "maskattn/files/tensors.hpp"
#include "maskattn/train/adamw.hpp"
#include "maskattn/train/sgd.hpp"

namespace maskattn::detail {

/// A count that is mostly zero, and is then left out.
inline void add_rare_count(SafetensorsWriter& file, const std::string& name, Index count) {
  if (count > 0) file.add<std::int64_t>(name, {}, {count});
}

inline Index read_rare_count(const TensorFile& file, const std::string& name) {
  return file.contains(name) ? file.amount<Index>(name) : 0;
}

template <Backend B>
std::string optimizer_name(const AdamW<B>& /*optimizer*/) {
  return "AdamW";
}

template <Backend B>
void add_optimizer(SafetensorsWriter& file, const AdamW<B>& optimizer) {
  const auto& state = Access::state(optimizer);
  file.add<std::int64_t>("adam_steps", {}, {state.steps});
  add_rare_count(file, "skipped_steps", state.skipped.bits());
  for (std::size_t i = 0; i < state.means.size(); ++i) {
    const std::string& name = optimizer.parameters()[i].name();
    add_tensor(file, "adam_mean." + name, state.means[i]);
    add_tensor(file, "adam_square." + name, state.squares[i]);
    add_rare_count(file, "adam_missed." + name, state.missed[i]);
  }
}

/// Points the optimiser at new tensors, so a copy of it that was made before keeps its numbers.
template <Backend B>
void load_optimizer(const TensorFile& file, AdamW<B>& optimizer) {
  auto& state = Access::state(optimizer);
  state.steps = file.amount<Index>("adam_steps");
  state.skipped = SkippedSteps(read_rare_count(file, "skipped_steps"));
  for (std::size_t i = 0; i < state.means.size(); ++i) {
    const Parameter<B>& parameter = optimizer.parameters()[i];
    const std::string& name = parameter.name();
    state.means[i] = file.tensor<B>("adam_mean." + name, parameter.shape());
    state.squares[i] = file.tensor<B>("adam_square." + name, parameter.shape());
    state.missed[i] = read_rare_count(file, "adam_missed." + name);
    require(state.missed[i] <= state.steps, file.name(), ": tensor 'adam_missed.", name, "' is above adam_steps");
  }
}

template <Backend B>
std::string optimizer_name(const SGD<B>& optimizer) {
  return Access::state(optimizer).velocities.empty() ? "SGD without momentum" : "SGD with momentum";
}

template <Backend B>
void add_optimizer(SafetensorsWriter& file, const SGD<B>& optimizer) {
  const auto& state = Access::state(optimizer);
  add_rare_count(file, "skipped_steps", state.skipped.bits());
  for (std::size_t i = 0; i < state.velocities.size(); ++i) {
    add_tensor(file, "sgd_velocity." + optimizer.parameters()[i].name(), state.velocities[i]);
  }
}

template <Backend B>
void load_optimizer(const TensorFile& file, SGD<B>& optimizer) {
  auto& state = Access::state(optimizer);
  state.skipped = SkippedSteps(read_rare_count(file, "skipped_steps"));
  for (std::size_t i = 0; i < state.velocities.size(); ++i) {
    const Parameter<B>& parameter = optimizer.parameters()[i];
    state.velocities[i] = file.tensor<B>("sgd_velocity." + parameter.name(), parameter.shape());
  }
}

}  // namespace maskattn::detail
