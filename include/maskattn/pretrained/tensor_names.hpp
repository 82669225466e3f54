// Matches a checkpoint's tensors to our parameters, by the table of names of the model's family.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "maskattn/pretrained/config.hpp"

namespace maskattn::detail {

/// Throws if a layer's tensor matches no parameter, which means that config.json describes another model.
inline StoredWeights pretrained_weights(const PretrainedConfig& config, WeightFiles files) {
  const Names stored = files.names();
  const bool rooted = std::ranges::any_of(stored, [](const std::string& name) { return name.starts_with("model."); });
  TensorPlaces places = config.family == Subwords::t5 ? t5_places(config) : bart_places(config, rooted ? "model." : "");
  std::set<std::string> placed;
  for (const auto& entry : places) placed.insert(entry.second.names.begin(), entry.second.names.end());
  for (const std::string& name : stored) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const bool unused = has("EncDecAttention.relative_attention_bias");  // in old files; T5 ignores it
    require(placed.contains(name) || unused || !(has(".block.") || has(".layers.")), files.name(), ": tensor '", name,
            "' has no place in the model that config.json describes");
  }
  return {std::move(files), std::move(places)};
}

}  // namespace maskattn::detail
