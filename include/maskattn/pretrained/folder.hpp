// A Hugging Face folder, with any adapter and its base model, as settings and weights of ours.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <utility>

#include "maskattn/pretrained/adapter.hpp"
#include "maskattn/pretrained/config.hpp"
#include "maskattn/pretrained/hub_cache.hpp"
#include "maskattn/pretrained/stack_folder.hpp"
#include "maskattn/pretrained/tasks.hpp"
#include "maskattn/pretrained/tensor_names.hpp"
#include "maskattn/pretrained/unstored_tensors.hpp"

namespace maskattn::detail {

/// The folder with a model's config.json and weights. That is the one given, unless it holds an adapter alone.
inline std::filesystem::path base_folder(const std::filesystem::path& folder) {
  const bool has_model = file_exists(folder / "config.json") && !WeightFiles::main_file(folder).empty();
  if (has_model || !file_exists(folder / adapter_config_file)) return folder;
  const AdapterConfig adapter(folder / adapter_config_file);
  const std::string name = adapter.base_model();
  try {
    std::filesystem::path base = find_model(name);
    require(file_exists(base / "config.json"), name, ": no folder with a config.json");
    require(!read_json_object(base / "config.json").contains("format_version"), name,
            ": is a folder of ours, but an adapter needs the folder that transformers read");
    return base;
  } catch (const Error& error) {
    fail(adapter.file(), ": the base model cannot be had: ", error.what());
  }
}

inline bool has_tokenizer(const std::filesystem::path& folder) {
  return std::ranges::any_of(std::array{"tokenizer.json", "spiece.model", "vocab.json"},
                             [&](const char* file) { return file_exists(folder / file); });
}

/// Of the weights it reads only what tells which tables are tied, and whether Marian's positions are its usual ones.
inline PretrainedFolder read_translator_folder(ConfigFields c, const std::filesystem::path& base,
                                               const std::filesystem::path& given) {
  const Subwords family = translator_family(c);
  const ConfigFields g = generation_fields(c, base);
  if (g.has("decoder_start_token_id")) c.overlay({{"decoder_start_token_id", g["decoder_start_token_id"]}}, g.file());
  ModelConfig model = pretrained_model(c, family);
  const Json search = search_settings(g, model, Objective::autoregressive, g.file());

  WeightFiles files = pretrained_files(c, base);
  const std::string root = root_of(files);
  const TableNames tables(root);
  tie_tables(files, tables, family, c);
  if (family != Subwords::t5) supply_output_bias(files, model.vocabulary);
  if (family == Subwords::marian) follow_stored_positions(model, files, root);
  if (file_exists(given / adapter_config_file)) {
    const Shape before = files.at(tables.source).shape();
    AdapterMerger::merge(AdapterConfig(given / adapter_config_file), given, files, tables);
    const Shape after = files.at(tables.source).shape();
    if (after.rank() == 2 && after != before) resize_vocabulary(model, files, after[0]);
  }
  follow_ties(model, files, tables);
  TensorPlaces places = places_of(family, model, root);
  require_all_placed(files, places);

  Json settings = settings_to_json(model);
  settings["subwords"] = setting_to_json(family);
  settings.update(search);
  return {.objective = Objective::autoregressive,
          .settings = std::move(settings),
          .tasks = named_tasks(c, g, model, Objective::autoregressive),
          .weights = {std::move(files), std::move(places)},
          .tokenizer = has_tokenizer(given) ? given : base,
          .refusal_to_train = refusal_to_train(c, family)};
}

/// `json` is the config.json of `base`, which is the `base_folder` of the folder that was `given`.
inline PretrainedFolder read_pretrained_folder(const Json& json, const std::filesystem::path& base,
                                               const std::filesystem::path& given) {
  const ConfigFields c(json, (base / "config.json").string());
  const StackFamily* family = find_stack_family(c.get<std::string>("model_type"));
  if (family == nullptr) return read_translator_folder(c, base, given);
  require(!file_exists(given / adapter_config_file), (given / adapter_config_file).string(), ": an adapter for ",
          family->name(), " is not supported. In peft, merge_and_unload makes a plain model of it");
  return read_stack_folder(*family, c, base);
}

}  // namespace maskattn::detail
