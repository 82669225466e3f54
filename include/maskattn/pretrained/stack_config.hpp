// Follows the tables of a `StackFamily`: from config.json to a `ModelConfig` and back, and to the places of tensors.
#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "maskattn/models/encoder_text.hpp"
#include "maskattn/pretrained/bert.hpp"
#include "maskattn/pretrained/config_keys.hpp"
#include "maskattn/pretrained/gpt2.hpp"
#include "maskattn/pretrained/labels.hpp"
#include "maskattn/pretrained/llama.hpp"
#include "maskattn/pretrained/modernbert.hpp"

namespace maskattn::detail {

inline const std::vector<StackFamily>& stack_families() {
  static const std::vector<StackFamily> all{
      bert_family(),       distilbert_family(), roberta_family(), xlm_roberta_family(), mpnet_family(),
      modernbert_family(), gpt2_family(),       llama_family(),   mistral_family(),     qwen2_family()};
  return all;
}

/// By its model_type. Null if there is none.
inline const StackFamily* find_stack_family(const std::string& name) {
  const auto found = std::ranges::find(stack_families(), name, &StackFamily::name);
  return found == stack_families().end() ? nullptr : &*found;
}

inline std::string names_of_stack_families() {
  std::string list;
  for (const StackFamily& family : stack_families()) list += (list.empty() ? "" : ", ") + family.name();
  return list;
}

/// The name in transformers of the family's class for this work.
inline std::string class_of(const StackFamily& family, Objective objective) {
  if (objective == Objective::lm) return family.classes + family.lm_class;
  if (objective == Objective::embedder) return family.classes + "Model";
  return family.classes + (objective == Objective::tagger ? "ForTokenClassification" : "ForSequenceClassification");
}

inline const FamilyHead& head_of(const StackFamily& family, Objective objective) {
  return objective == Objective::tagger ? family.token_head : family.text_head;
}

/// The head that transformers gives a classifier or a tagger of this family, without labels.
inline HeadConfig head_settings(const StackFamily& family, Objective objective, Index dim) {
  const FamilyHead& head = head_of(family, objective);
  HeadConfig settings = head.settings;
  settings.dense_dim = head.has_dense ? dim : 0;
  return settings;
}

/// Where two keys hold one setting, they must agree.
template <class T>
void read_setting(T& member, const Setting& setting, const StackFamily& family, const ConfigFields& c) {
  const T by_default = member;
  std::optional<std::string> earlier;
  for (const auto& [ours, key] : family.keys) {
    if (ours != setting.name) continue;
    T value = by_default;
    if constexpr (std::same_as<T, Activation>) {
      if (c.has(key)) value = activation_named(c.get<std::string>(key), c.file());
    } else {
      if (c.has(key)) value = setting_from_json<T>(c[key], {key, "", setting.least, setting.most}, c.file());
    }
    require(!earlier || value == member, c.file(), ": ", earlier.value_or(""), " and ", key,
            " differ, which is not supported");
    member = value;
    earlier = key;
  }
}

inline ModelConfig stack_model(const StackFamily& family, ConfigFields c, Objective objective) {
  refuse_unsupported(c, family.follows);
  Json fixed = family.fixed;
  fixed.update({{"is_encoder_decoder", false}, {"is_causal", family.generates()}});
  for (const auto& item : fixed.items()) {
    require(!c.has(item.key()) || c[item.key()] == item.value(), c.file(), ": ", item.key(), " is ",
            shown(c[item.key()]), ", but only ", item.value(), " is supported");
  }
  for (const auto& [alias, key] : family.aliases) resolve_alias(c, alias, key);

  ModelConfig model = family.model;
  ModelConfig::describe(model, [&]<class T>(T& member, const Setting& setting) {
    if constexpr (std::is_arithmetic_v<T> || std::same_as<T, Activation>) read_setting(member, setting, family, c);
  });
  if (objective == Objective::classifier || objective == Objective::tagger) {
    model.head = head_settings(family, objective, model.dim);
    read_labels(model.head, c);
  }
  if (family.generates()) {
    model.end_token = end_token_of(c, model.end_token);
    model.start_token = c.get("bos_token_id", model.end_token);
    model.end_before_prompt = false;
  }
  if (family.read != nullptr) family.read(model, c);
  read_known_settings(model, settings_to_json(model), c.file());  // which checks their ranges
  return model;
}

/// The way back, but for the ids of special tokens that only the tokenizer knows.
inline Json stack_config(const StackFamily& family, const ModelConfig& model, Objective objective) {
  Json json{{"model_type", family.name()}, {"architectures", Json::array({class_of(family, objective)})}};
  Json settings = settings_to_json(model);
  settings["activation"] = name_of_activation(model.activation);
  for (const auto& [ours, key] : family.keys) json[key] = settings.at(ours);
  json.update(family.fixed);
  if (!model.head.labels.empty()) json.update(label_keys(model.head));
  if (family.generates()) json.update({{"bos_token_id", model.start_token}, {"eos_token_id", model.end_token}});
  if (family.write != nullptr) json.update(family.write(model));
  return json;
}

/// Gives every layer a weight and a bias, whether or not it has both.
inline void place_layers(TensorPlaces& places, const LayerPlaces& layers, const std::string& root, Index blocks) {
  for (const auto& [layer, stored] : layers) {
    for (Index block = 0; block < (layer.find('#') == std::string::npos ? 1 : blocks); ++block) {
      const std::string ours = replace_all(layer, "#", std::to_string(block));
      TensorPlace weight = stored;
      weight.name = root + replace_all(stored.name, "#", std::to_string(block));
      if (weight.name.ends_with(".weight")) {
        places[ours] = weight;
        continue;
      }
      places[ours + ".bias"] = {.name = weight.name + ".bias", .part = weight.part, .parts = weight.parts};
      weight.name += ".weight";
      places[ours + ".weight"] = weight;
    }
  }
}

inline constexpr const char* lm_head_name = "lm_head.weight";

/// All but the dense layer of an embedding model, which has a file of its own.
inline TensorPlaces stack_places(const StackFamily& family, const ModelConfig& model, Objective objective,
                                 const std::string& root) {
  TensorPlaces places;
  place_layers(places, family.layers, root, model.layers);
  if (!model.head.labels.empty()) place_layers(places, head_of(family, objective).layers, "", 1);
  if (objective == Objective::lm && !model.tie_output) places["output.weight"] = {lm_head_name};
  return places;
}

}  // namespace maskattn::detail
