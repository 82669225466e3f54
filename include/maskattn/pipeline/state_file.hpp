// All that a stopped run needs to go on, in one file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "maskattn/files/optimizer_state.hpp"
#include "maskattn/files/weights.hpp"
#include "maskattn/pipeline/token_model.hpp"
#include "maskattn/train/trainer.hpp"

namespace maskattn::detail {

template <Backend B>
void save_training_state(const std::filesystem::path& path, const Parameters<B>& parameters, TrainerOn<B>& trainer,
                         const StateBasis& basis) {
  auto& state = Access::state(trainer);
  SafetensorsWriter file;
  for (const auto& [key, value] : basis.provenance) file.set_metadata(key, value);
  file.set_metadata("data_fingerprint", basis.data);
  file.set_metadata("selection", basis.selection);
  file.add<std::int64_t>("step", {}, {state.step});
  file.add<std::int64_t>("averaged", {}, {state.selection.averaged});
  file.add<double>("best_loss", {}, {state.selection.best_loss});
  add_parameters(file, parameters, state_weights);
  add_optimizer(file, state.optimizer);
  for (std::size_t i = 0; i < state.selection.weights.size(); ++i) {
    add_tensor(file, "kept." + parameters[i].name(), state.selection.weights[i]);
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
  state.step = file.amount<Index>("step");
  const bool has_kept = file.contains("kept." + parameters[0].name());
  const bool keeps = has_kept && file.note("selection") == basis.selection;
  if (keeps) {
    state.selection =
        Selection<B>{.averaged = file.amount<Index>("averaged"), .best_loss = file.amount<double>("best_loss")};
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i].name();
    const auto tensor = [&](const char* prefix) { return file.tensor<B>(prefix + name, parameters[i].shape()); };
    parameters[i].assign(tensor(state_weights));
    if (keeps) state.selection.weights.push_back(tensor("kept."));
  }
  load_optimizer(file, state.optimizer);
  return keeps == has_kept;
}

}  // namespace maskattn::detail
