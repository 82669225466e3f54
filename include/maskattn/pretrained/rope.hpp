// Hugging Face's description of rotary positions as our settings, and back.
#pragma once

#include <algorithm>
#include <string>

#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// transformers 4 has `rope_scaling` beside a key for the base, and 5 has both in `rope_parameters`.
inline void read_rope(ModelConfig& model, const Json& parameters, const std::string& file) {
  if (parameters.is_null()) return;
  const ConfigFields rope(parameters, file);
  const auto type = rope.get("rope_type", rope.get<std::string>("type", "default"));
  require(type == "default" || type == "linear" || type == "llama3" || type == "yarn", file, ": the rope_type ",
          shown(type), " is not supported. Those that are: default, linear, llama3 and yarn");
  const Names known{
      "rope_type",        "type",      "rope_theta", "factor", "original_max_position_embeddings", "low_freq_factor",
      "high_freq_factor", "beta_slow", "beta_fast"};
  for (const auto& item : parameters.items()) {
    const bool is_default = (item.key() == "partial_rotary_factor" && item.value() == 1) ||
                            (item.key() == "truncate" && item.value() == true);
    require(item.value().is_null() || is_default || std::ranges::count(known, item.key()) > 0, file,
            ": the rotary positions' ", item.key(), " is not supported");
  }
  model.rotary_base = rope.get("rope_theta", model.rotary_base);
  if (type == "default") return;
  model.rotary_scaling = setting_from_json<RotaryScaling>(type, {}, file);
  model.rotary_factor = rope.get<double>("factor");
  if (type == "linear") return;
  model.rotary_original_length = rope.get("original_max_position_embeddings", model.max_positions);
  const bool yarn = type == "yarn";
  model.rotary_slow_turns = yarn ? rope.get("beta_slow", 1.0) : rope.get<double>("low_freq_factor");
  model.rotary_fast_turns = yarn ? rope.get("beta_fast", 32.0) : rope.get<double>("high_freq_factor");
}

/// The value of `rope_scaling`, which both versions read.
inline Json rope_scaling_of(const ModelConfig& model) {
  if (model.rotary_scaling == RotaryScaling::none) return nullptr;
  Json rope{{"rope_type", setting_to_json(model.rotary_scaling)}, {"factor", model.rotary_factor}};
  if (model.rotary_scaling == RotaryScaling::linear) return rope;
  const bool yarn = model.rotary_scaling == RotaryScaling::yarn;
  rope["original_max_position_embeddings"] = model.rotary_original_length;
  rope[yarn ? "beta_slow" : "low_freq_factor"] = model.rotary_slow_turns;
  rope[yarn ? "beta_fast" : "high_freq_factor"] = model.rotary_fast_turns;
  return rope;
}

}  // namespace maskattn::detail
