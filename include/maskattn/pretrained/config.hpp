// Reads a Hugging Face model's config.json and generation_config.json as this library's settings.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "maskattn/pretrained/bart.hpp"
#include "maskattn/pretrained/generation.hpp"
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

/// `json` is the content of `file`, which is the config.json.
inline PretrainedConfig read_pretrained_config(const Json& json, const std::filesystem::path& file) {
  ConfigFields c(json, file.string());
  PretrainedConfig config{pretrained_family(c)};
  const std::filesystem::path generation = file.parent_path() / "generation_config.json";
  if (std::error_code ignored; std::filesystem::exists(generation, ignored)) {
    c.overlay(read_json_object(generation), generation.string());
  }
  config.model = config.family == Subwords::t5 ? t5_model(c) : bart_model(c, config.family == Subwords::marian);
  config.may_lack_output = c.get("tie_word_embeddings", true);
  config.settings = settings_to_json(config.model);
  config.settings["subwords"] = setting_to_json(config.family);
  config.settings.update(generation_settings(c, config.model.start_token));
  // Reading the settings back checks their ranges.
  read_known_settings(config.model, config.settings, c.file());
  SearchOptions search;
  read_known_settings(search, config.settings,
                      file.parent_path().string() + ": in the search that generation_config.json and config.json give");

  const auto warn_of = [&](const ConfigFields& fields, const std::string& requester) {
    for (const std::string& key : unsupported_settings(fields, config.model)) {
      config.warnings.push_back(concat(file.parent_path().string(), ": ", requester, " asks for ", key,
                                       ", which is not supported and has no effect"));
    }
  };
  warn_of(c, "the model");
  const Json tasks = c["task_specific_params"];
  for (const auto& task : tasks.items()) {
    ConfigFields with_task = c;
    with_task.overlay(task.value(), c.file());
    config.tasks[task.key()] = generation_settings(with_task, config.model.start_token);
    warn_of(ConfigFields(task.value(), c.file()), "the task " + task.key());
  }
  return config;
}

}  // namespace maskattn::detail
