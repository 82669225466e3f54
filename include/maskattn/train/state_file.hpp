// All that a stopped run needs to go on, in one file, so that it is replaced in one step.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "maskattn/io/tensors.hpp"
#include "maskattn/train/trainer.hpp"

namespace maskattn::detail {

/// `data` is the fingerprint of the training examples.
template <class State, Backend B>
void save_training_state(const std::filesystem::path& path, const Parameters<B>& parameters, State& state,
                         const std::string& data) {
  SafetensorsWriter file;
  const auto& adam = state.optimizer.state();
  file.set_metadata("data_fingerprint", data);
  file.add<std::int64_t>("step", {}, {state.step});
  file.add<std::int64_t>("adam_steps", {}, {adam.steps});
  file.add<std::int64_t>("averaged", {}, {state.selection.averaged});
  file.add<double>("best_loss", {}, {state.selection.best_loss});
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i].name();
    add_tensor(file, "weights." + name, parameters[i].value());
    add_tensor(file, "adam_mean." + name, adam.means[i]);
    add_tensor(file, "adam_square." + name, adam.squares[i]);
    if (!state.selection.weights.empty()) add_tensor(file, "kept." + name, state.selection.weights[i]);
  }
  file.save(path);
}

template <class State, Backend B>
void load_training_state(const std::filesystem::path& path, const Parameters<B>& parameters, State& state,
                         const std::string& data) {
  const TensorFile file(path);
  require(file.note("data_fingerprint") == data, file.name(),
          ": this run was trained on other examples. Resume with the same files, or start a new run from its model");
  const auto number = [&]<class T>(const char* name, T /*type*/) {
    const std::vector<T> values = file.read<T>(name);
    require(values.size() == 1 && values[0] >= 0, file.name(), ": tensor '", name, "' is not one number from 0 up");
    return values[0];
  };
  auto& adam = state.optimizer.state();
  state.step = number("step", Index{});
  adam.steps = number("adam_steps", Index{});
  state.selection = {.averaged = number("averaged", Index{}), .best_loss = number("best_loss", double{})};
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i].name();
    const auto tensor = [&](const char* prefix) { return file.tensor<B>(prefix + name, parameters[i].shape()); };
    parameters[i].assign(tensor("weights."));
    adam.means[i] = tensor("adam_mean.");
    adam.squares[i] = tensor("adam_square.");
    if (file.contains("kept." + parameters[0].name())) state.selection.weights.push_back(tensor("kept."));
  }
}

}  // namespace maskattn::detail
