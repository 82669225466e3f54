// The definitions of export.hpp.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "maskattn/files/folder_writer.hpp"
#include "maskattn/pipeline/export.hpp"
#include "maskattn/pipeline/token_model.hpp"
#include "maskattn/pretrained/export_model.hpp"
#include "maskattn/pretrained/export_search.hpp"
#include "maskattn/pretrained/export_sentence_modules.hpp"
#include "maskattn/pretrained/export_stack.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn {
namespace detail {

/// We never pad, but transformers needs the id. T5 and Marian start their outputs with it.
inline Token padding_token(const AnyModel& model) {
  const Tokens padding = model.vocabulary.encode("<pad>");
  return padding.size() == 1 ? padding.front() : model.config().start_token;
}

/// Puts the source prefix and the tasks in `config`, and returns generation_config.json.
inline Json export_search(const AnyModel& model, Json& config) {
  const std::string& prefix = model.text.source_prefix;
  if (!prefix.empty()) config["prefix"] = their_prefix(prefix);
  if (!model.tasks.empty()) {
    config["task_specific_params"] =
        task_specific_params(model.tasks, model.search, prefix, model.config(), model.objective());
  }
  model.search.check();
  Json generation = generation_config(model.search, model.config(), model.objective());
  if (config.contains("pad_token_id")) generation["pad_token_id"] = config["pad_token_id"];
  return generation;
}

inline ExportedFolder exported_translator(const AnyModel& model, Subwords family, const SafetensorsWriter& parameters) {
  ExportedFolder folder{.files = model.vocabulary.files()};
  Json config = exported_config(family, model.config(), padding_token(model));
  folder.add("generation_config.json", export_search(model, config));
  folder.add("config.json", config);
  folder.weights.emplace(weights_file, exported_weights(parameters, family, model.config()));
  return folder;
}

inline ExportedFolder exported_stack(const AnyModel& model, const StackFamily& family,
                                     const SafetensorsWriter& parameters) {
  ExportedFolder folder{.files = model.vocabulary.files()};
  Json config = exported_stack_config(family, model.config(), model.objective());
  for (const std::string role : {"pad_token", "bos_token", "eos_token", "cls_token", "sep_token"}) {
    const std::optional<Token> id = model.vocabulary.tokenizer().special(role);
    if (!config.contains(role + "_id")) config[role + "_id"] = id ? Json(*id) : Json();
  }
  if (family.generates()) folder.add("generation_config.json", export_search(model, config));
  if (!family.generates() && model.text.window > 0) {
    Json tokenizer = parse_json(folder.files["tokenizer_config.json"], "tokenizer_config.json");
    tokenizer["model_max_length"] = model.text.window;
    folder.add("tokenizer_config.json", tokenizer);
  }
  if (model.objective() == Objective::embedder) {
    export_sentence_modules(folder, model.config(), model.text, model.tasks, parameters);
  } else if (!family.generates()) {
    require(model.text.source_prefix.empty() && !model.text.lower_case,
            "a classifier in transformers has no source_prefix and no lower_case. Clear them, and apply them to its "
            "texts yourself");
  }
  folder.add("config.json", config);
  Names names;
  for (const auto& parameter : Access::state(model).parameters()) names.push_back(parameter.name);
  folder.weights.emplace(weights_file,
                         exported_stack_weights(parameters, names, family, model.config(), model.objective()));
  return folder;
}

/// Any other file might be replaced, or be read as a part of the model. A fresh clone of a hub repository has none.
inline void require_unused(const std::filesystem::path& folder) {
  for (const std::filesystem::path& file : files_in(folder)) {
    const std::string name = file.filename().string();
    require(name.starts_with('.') || name.ends_with(".md"), folder.string(), ": already holds ", name,
            ". Export to a new or empty folder");
  }
}

}  // namespace detail

MASKATTN_API void export_model(const AnyModel& model, const std::filesystem::path& folder) {
  const auto family = model.vocabulary.family();
  if (!family)
    detail::fail("cannot export: this model did not begin as a pretrained one, so transformers has no equal of it");
  SafetensorsWriter parameters;
  detail::Access::state(model).add_weights(parameters);
  detail::ExportedFolder exported;
  try {
    const detail::StackFamily* stack = detail::find_stack_family(detail::setting_to_json(*family));
    exported = stack != nullptr ? detail::exported_stack(model, *stack, parameters)
                                : detail::exported_translator(model, *family, parameters);
  } catch (const Error& error) {
    detail::fail("cannot export: ", error.what());
  }

  const detail::FolderWriter writer(folder);
  detail::require_unused(folder);
  writer.replace([&](const std::filesystem::path& staged) { exported.write(staged); });
}

}  // namespace maskattn
// NOLINTEND(misc-definitions-in-headers)
