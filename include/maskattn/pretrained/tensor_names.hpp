// Matches a checkpoint's tensors to our parameters, by the table of names of the model's family.
#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "maskattn/pretrained/bart.hpp"
#include "maskattn/pretrained/t5.hpp"
#include "maskattn/pretrained/token_tables.hpp"

namespace maskattn::detail {

/// What the names of BART's and Marian's layers begin with, unless the model was saved without its output layer.
inline constexpr const char* model_root = "model.";

inline std::string root_of(const WeightFiles& files) {
  const auto rooted = [](const std::string& name) { return name.starts_with(model_root); };
  return std::ranges::any_of(files.names(), rooted) ? model_root : "";
}

inline TensorPlaces places_of(Subwords family, const ModelConfig& model, const std::string& root) {
  TensorPlaces places = family == Subwords::t5 ? t5_places(model) : bart_places(family, model, root);
  place_tables(places, model, TableNames(root));
  return places;
}

/// Throws if a layer's tensor matches no parameter, which means that config.json describes another model.
inline void require_all_placed(const WeightFiles& files, const TensorPlaces& places) {
  std::set<std::string> placed;
  for (const auto& entry : places) placed.insert(entry.second.name);
  for (const std::string& name : files.names()) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const bool unused = has("EncDecAttention.relative_attention_bias");  // in old files; T5 ignores it
    require(placed.contains(name) || unused || !(has(".block.") || has(".layers.")), files.name(), ": tensor '", name,
            "' has no place in the model that config.json describes");
  }
}

}  // namespace maskattn::detail
