// The keys of config.json that mean the same for every family.
#pragma once

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <utility>

#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// The classes of transformers that the model was saved from.
inline Names architectures_of(const ConfigFields& c) {
  return setting_from_json<Names>(as_list(c["architectures"]), {"architectures", ""}, c.file());
}

/// These keys change what transformers computes for a model of any family. `followed` are those that this one reads.
inline void refuse_unsupported(const ConfigFields& c, const Names& followed = {}) {
  for (const auto& [key, meaning] : {std::pair{"quantization_config", "quantised weights"},
                                     {"auto_map", "Python code of the model's own"},
                                     {"configuration_files", "a config for each version of transformers"},
                                     {"per_layer_config", "settings for single layers"},
                                     {"layer_types", "several kinds of layer"},
                                     {"pruned_heads", "layers with fewer heads"},
                                     {"tie_encoder_decoder", "one set of weights for both sides"},
                                     {"num_kv_shared_layers", "layers that share their keys"},
                                     {"sliding_window", "attention within a window"},
                                     {"attention_chunk_size", "attention within chunks"}}) {
    require(!is_set(c[key]) || std::ranges::count(followed, key) > 0, c.file(), ": ", key, " asks for ", meaning,
            ", which is not supported");
  }
}

/// transformers has a second name for some keys, and takes whichever it meets last.
inline void resolve_alias(ConfigFields& c, const std::string& alias, const std::string& key) {
  if (!c.has(alias)) return;
  require(!c.has(key) || c[key] == c[alias], c.file(), ": ", alias, " is another name for ", key, ", but they are ",
          shown(c[alias]), " and ", shown(c[key]));
  c.overlay({{key, c[alias]}}, c.file());
}

/// The files that transformers reads, which `transformers_weights` may name.
inline WeightFiles pretrained_files(const ConfigFields& c, const std::filesystem::path& folder) {
  if (!c.has("transformers_weights")) return WeightFiles(folder);
  const auto name = c.get<std::string>("transformers_weights");
  const std::filesystem::path path = std::filesystem::path(name).lexically_normal();
  const bool safetensors = name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json");
  require(safetensors && !path.has_root_path() && *path.begin() != "..", c.file(), ": transformers_weights is ",
          shown(name), ", which is no safetensors file, or index of such files, in this folder");
  return {folder, name};
}

}  // namespace maskattn::detail
