// The settings and weights of an encoder or a language model, as transformers 4 and 5 read them alike.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "maskattn/pretrained/export_parts.hpp"
#include "maskattn/pretrained/stack_config.hpp"

namespace maskattn::detail {

/// Throws if the family's config.json cannot describe the model.
inline Json exported_stack_config(const StackFamily& family, const ModelConfig& model, Objective objective) {
  Json config = stack_config(family, model, objective);
  ModelConfig read_back = stack_model(family, {config, "config.json"}, objective);
  if (objective == Objective::embedder) read_back.head = model.head;  // which has files of its own
  require_same_settings(model, read_back, family.id, {});
  return config;
}

/// `ours` holds the model's `parameters`.
inline SafetensorsWriter exported_stack_weights(const SafetensorsWriter& ours, const Names& parameters,
                                                const StackFamily& family, const ModelConfig& model,
                                                Objective objective) {
  const std::string root = objective == Objective::embedder ? "" : family.root;
  std::map<std::string, TensorParts> tensors;
  for (const auto& [name, place] : stack_places(family, model, objective, root)) {
    if (std::ranges::count(parameters, name) > 0) tensors[place.name].emplace_back(name, place);
  }
  SafetensorsWriter theirs;
  theirs.set_metadata("format", "pt");
  for (const auto& entry : tensors) export_tensor(ours, entry.second, theirs);
  return theirs;
}

}  // namespace maskattn::detail
