// A LoRA adapter's adapter_config.json, as peft reads it: which layers it changes, and by how much.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <string>
#include <string_view>

#include "maskattn/pretrained/family.hpp"
#include "maskattn/text/regex.hpp"

namespace maskattn::detail {

/// A "module" is a layer by its name in transformers, such as "encoder.block.0.layer.0.SelfAttention.q".
class AdapterConfig {
 public:
  explicit AdapterConfig(const std::filesystem::path& file) : AdapterConfig(read_json_object(file), file.string()) {}

  const std::string& file() const { return c_.file(); }
  bool uses_dora() const { return c_.get("use_dora", false); }
  bool biases_updates() const { return c_.get("lora_bias", false); }
  bool ties_tables() const { return c_.get("ensure_weight_tying", false); }

  /// A path, or a hub name with any revision.
  std::string base_model() const {
    const auto name = c_.get<std::string>("base_model_name_or_path");
    return c_.has("revision") && !file_exists(name) ? name + '@' + c_.get<std::string>("revision") : name;
  }

  /// Whether the module gets a low-rank update.
  bool targets(const std::string& module) const {
    if (names(module, "exclude_modules")) return false;
    const Json targets = c_["target_modules"];
    if (targets.is_null() || targets == "all-linear") return true;  // which peft spells out before it saves
    if (targets.is_string()) return names(module, "target_modules");
    return std::count(targets.begin(), targets.end(), module) > 0 ||
           (names(module, "target_modules") && in_chosen_layer(module));
  }

  /// Whether the adapter has a copy of the module, which is tied to no other.
  bool copies(const std::string& module) const {
    return std::ranges::any_of(strings("modules_to_save"), [&](const auto& end) { return module.ends_with(end); });
  }

  Index rank(const std::string& module) const { return of_module<Index>(module, "rank_pattern", "r"); }

  /// What multiplies the product of the update's two factors.
  double scale(const std::string& module) const {
    const auto r = static_cast<double>(rank(module));
    return of_module<double>(module, "alpha_pattern", "lora_alpha") / (c_.get("use_rslora", false) ? std::sqrt(r) : r);
  }

 private:
  static constexpr auto obeyed = std::to_array<std::string_view>(
      {"peft_type", "task_type", "base_model_name_or_path", "revision", "r", "lora_alpha", "rank_pattern",
       "alpha_pattern", "use_rslora", "use_dora", "target_modules", "exclude_modules", "layers_to_transform",
       "layers_pattern", "modules_to_save", "bias", "lora_bias", "init_lora_weights", "ensure_weight_tying"});

  /// These matter only to peft's training, or together with a key that is refused.
  static constexpr auto without_effect = std::to_array<std::string_view>(
      {"peft_version", "auto_mapping", "inference_mode", "runtime_config", "lora_dropout", "fan_in_fan_out",
       "megatron_core", "qalora_group_size", "eva_config", "loftq_config", "corda_config"});

  AdapterConfig(const Json& json, const std::string& file) : c_(json, file) {
    const auto expect = [&](const std::string& key, const Json& allowed) {
      require(std::count(allowed.begin(), allowed.end(), c_[key]) > 0, file, ": ", key, " is ", shown(c_[key]),
              ", which is not supported. In peft, merge_and_unload gives a model that needs no adapter");
    };
    expect("peft_type", Json::array({"LORA"}));
    expect("task_type", {"SEQ_2_SEQ_LM", nullptr});
    expect("init_lora_weights", {true, false, nullptr, "gaussian", "eva", "orthogonal"});  // others change the base too
    for (const auto& item : json.items()) {
      const bool known = std::ranges::count(obeyed, item.key()) + std::ranges::count(without_effect, item.key()) > 0;
      if (!known && is_set(item.value())) expect(item.key(), Json::array());
    }
  }

  Names strings(const char* key) const {
    Names all;
    for (const Json& each : as_list(c_[key])) all.push_back(setting_from_json<std::string>(each, {key, ""}, file()));
    return all;
  }

  /// Whether the whole text fits a regular expression that comes from this key.
  bool matches(const std::string& text, const std::string& pattern, const char* key) const {
    try {
      return Regex(pattern).matches_whole(text);
    } catch (const Error& error) {
      fail(file(), ": ", key, " has a pattern that cannot be used: ", error.what());
    }
  }

  /// The key holds a regular expression, or a list of the ends of names.
  bool names(const std::string& module, const char* key) const {
    if (c_[key].is_string()) return matches(module, c_.get<std::string>(key), key);
    return std::ranges::any_of(strings(key), [&](const auto& end) { return ('.' + module).ends_with('.' + end); });
  }

  bool in_chosen_layer(const std::string& module) const {
    const Json chosen = as_list(c_["layers_to_transform"]);
    const Names lists = strings("layers_pattern");
    const std::string before =
        lists.empty() ? R"(\D*)" : R"((.*\.)?()" + replace_all(join_names(lists), ",", "|") + ')';
    return chosen.empty() || std::ranges::any_of(chosen, [&](const Json& layer) {
             return matches(module, before + R"(\.)" + shown(layer) + R"(\..*)", "layers_pattern");
           });
  }

  /// The value of the first of the `patterns` that fits the end of the module's name, or else that of `key`.
  template <class T>
  T of_module(const std::string& module, const char* patterns, const char* key) const {
    const Json listed = c_[patterns];
    for (const auto& item : listed.items()) {
      if (matches(module, R"((.*\.)?()" + item.key() + ')', patterns)) {
        return setting_from_json<T>(item.value(), {patterns, "", -1e9, 1e9}, file());
      }
    }
    return c_.get<T>(key, 8);
  }

  ConfigFields c_;
};

}  // namespace maskattn::detail
