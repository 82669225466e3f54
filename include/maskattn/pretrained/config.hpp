// Reads a Hugging Face model's config.json as a `ModelConfig`, and refuses by name what that cannot express.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <utility>

#include "maskattn/pretrained/bart.hpp"
#include "maskattn/pretrained/t5.hpp"

namespace maskattn::detail {

inline Subwords pretrained_family(const ConfigFields& c) {
  const auto type = c.get<std::string>("model_type");
  require(type == "t5" || type == "bart" || type == "marian", c.file(), ": the architecture ", shown(type),
          " is not supported. Those that are: t5 (with Flan-T5), bart and marian");
  for (const Json& each : c["architectures"]) {
    const std::string name = each.is_string() ? each.get<std::string>() : "";
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    require(has("ConditionalGeneration") || !(has("For") || has("EncoderModel")), c.file(), ": the architecture ",
            shown(each), " is not supported, as it does not turn one text into another");
  }
  return setting_from_json<Subwords>(type, {}, c.file());
}

/// These keys change what transformers computes for a model of any family.
inline void refuse_unsupported(const ConfigFields& c) {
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
    require(!is_set(c[key]), c.file(), ": ", key, " asks for ", meaning, ", which is not supported");
  }
  for (const char* key : {"is_encoder_decoder", "is_causal"}) {
    require(c.get(key, true), c.file(), ": ", key, " is false, which is not supported");
  }
}

/// transformers has a second name for some keys, and takes whichever it meets last.
inline void resolve_aliases(ConfigFields& c, Subwords family) {
  const auto resolve = [&](const char* alias, const char* key) {
    if (!c.has(alias)) return;
    require(!c.has(key) || c[key] == c[alias], c.file(), ": ", alias, " is another name for ", key, ", but they are ",
            shown(c[alias]), " and ", shown(c[key]));
    c.overlay({{key, c[alias]}}, c.file());
  };
  const bool t5 = family == Subwords::t5;
  resolve("hidden_size", "d_model");
  resolve("num_attention_heads", t5 ? "num_heads" : "encoder_attention_heads");
  if (t5) resolve("head_dim", "d_kv");
  if (t5 || !written_before_5(c)) resolve("num_hidden_layers", t5 ? "num_layers" : "encoder_layers");
}

/// With tied tables, which the weights may yet overrule.
inline ModelConfig pretrained_model(ConfigFields c, Subwords family) {
  refuse_unsupported(c);
  resolve_aliases(c, family);
  ModelConfig model = family == Subwords::t5 ? t5_model(c) : bart_model(c, family == Subwords::marian);
  read_known_settings(model, settings_to_json(model), c.file());  // which checks their ranges
  return model;
}

/// The error for a run that would train this model, if a key that matters only to training is not supported.
inline std::string refusal_to_train(const ConfigFields& c, Subwords family) {
  for (const char* key : {"encoder_layerdrop", "decoder_layerdrop"}) {
    if (family == Subwords::t5 || !is_set(c[key])) continue;
    return concat(c.file(), ": ", key, " is ", shown(c[key]),
                  ", but training cannot skip layers at random. To train without that, set it to 0");
  }
  return {};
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
