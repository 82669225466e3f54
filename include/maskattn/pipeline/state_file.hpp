// All that a stopped run needs to go on, in one file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "maskattn/files/tensors.hpp"
#include "maskattn/pipeline/token_model.hpp"
#include "maskattn/train/trainer.hpp"

namespace maskattn::detail {

template <Backend B>
void save_training_state(const std::filesystem::path& path, const Parameters<B>& parameters, TrainerOn<B>& trainer,
                         const StateBasis& basis) {
  auto& state = Access::state(trainer);
  SafetensorsWriter file;
  const auto& adam = Access::state(state.optimizer);
  for (const auto& [key, value] : basis.provenance) file.set_metadata(key, value);
  file.set_metadata("data_fingerprint", basis.data);
  file.set_metadata("selection", basis.selection);
  file.add<std::int64_t>("step", {}, {state.step});
  file.add<std::int64_t>("adam_steps", {}, {adam.steps});
  file.add<std::int64_t>("averaged", {}, {state.selection.averaged});
  file.add<double>("best_loss", {}, {state.selection.best_loss});
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i].name();
    add_tensor(file, "weights." + name, parameters[i].value());
    add_tensor(file, "adam_mean." + name, adam.means[i]);
    add_tensor(file, "adam_square." + name, adam.squares[i]);
    if (adam.missed[i] > 0) file.add<std::int64_t>("adam_missed." + name, {}, {adam.missed[i]});
    if (!state.selection.weights.empty()) add_tensor(file, "kept." + name, state.selection.weights[i]);
  }
  file.save(path);
}

/// Returns false if kept weights were dropped, because they were chosen by other rules.
template <Backend B>
bool load_training_state(const std::filesystem::path& path, const Parameters<B>& parameters, TrainerOn<B>& trainer,
                         const StateBasis& basis) {
  auto& state = Access::state(trainer);
  const TensorFile file(path);
  require(file.note("data_fingerprint") == basis.data, file.name(),
          ": this run was trained on other examples. Resume with the same files, or start a new run from its model");
  const auto number = [&]<class T>(const std::string& name, T /*type*/) {
    const std::vector<T> values = file.read<T>(name);
    require(values.size() == 1 && values[0] >= 0, file.name(), ": tensor '", name, "' is not one number from 0 up");
    return values[0];
  };
  auto& adam = Access::state(state.optimizer);
  state.step = number("step", Index{});
  adam.steps = number("adam_steps", Index{});
  const bool has_kept = file.contains("kept." + parameters[0].name());
  const bool keeps = has_kept && file.note("selection") == basis.selection;
  if (keeps)
    state.selection = Selection<B>{.averaged = number("averaged", Index{}), .best_loss = number("best_loss", double{})};
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i].name();
    const auto tensor = [&](const char* prefix) { return file.tensor<B>(prefix + name, parameters[i].shape()); };
    parameters[i].assign(tensor("weights."));
    adam.means[i] = tensor("adam_mean.");
    adam.squares[i] = tensor("adam_square.");
    adam.missed[i] = file.contains("adam_missed." + name) ? number("adam_missed." + name, Index{}) : 0;
    require(adam.missed[i] <= adam.steps, file.name(), ": tensor 'adam_missed.", name, "' is above adam_steps");
    if (keeps) state.selection.weights.push_back(tensor("kept."));
  }
  return keeps == has_kept;
}

}  // namespace maskattn::detail
