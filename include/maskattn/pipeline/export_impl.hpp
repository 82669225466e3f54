// The definitions of export.hpp.
#pragma once

#include <filesystem>
#include <map>
#include <ostream>
#include <string>

#include "maskattn/files/folder_writer.hpp"
#include "maskattn/pipeline/export.hpp"
#include "maskattn/pipeline/token_model.hpp"
#include "maskattn/pretrained/export_model.hpp"
#include "maskattn/pretrained/export_search.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn {
namespace detail {

/// We never pad, but transformers needs the id. T5 and Marian start their outputs with it.
inline Token padding_token(const AnyModel& model) {
  const Tokens padding = model.vocabulary.encode("<pad>");
  return padding.size() == 1 ? padding.front() : model.config().start_token;
}

/// By name, the content of each file but the weights.
inline std::map<std::string, std::string> exported_files(const AnyModel& model, Subwords family) {
  const Token padding = padding_token(model);
  Json config = exported_config(family, model.config(), padding);
  const std::string& prefix = model.text.source_prefix;
  if (!prefix.empty()) config["prefix"] = their_prefix(prefix);
  if (!model.tasks.empty()) {
    config["task_specific_params"] = task_specific_params(model.tasks, model.search, prefix, model.config());
  }
  model.search.check();
  Json generation = generation_config(model.search, model.config());
  generation["pad_token_id"] = padding;

  std::map<std::string, std::string> files = model.vocabulary.files();
  files["config.json"] = config.dump(2) + '\n';
  files["generation_config.json"] = generation.dump(2) + '\n';
  return files;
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
  if (!family) {
    detail::fail("cannot export: this model did not begin as T5, BART or Marian, and transformers has no equal of it");
  }
  std::map<std::string, std::string> files;
  try {
    files = detail::exported_files(model, *family);
  } catch (const Error& error) {
    detail::fail("cannot export: ", error.what());
  }
  SafetensorsWriter parameters;
  detail::Access::state(model).add_weights(parameters);
  const SafetensorsWriter weights = detail::exported_weights(parameters, *family, model.config());

  const detail::FolderWriter writer(folder);
  detail::require_unused(folder);
  writer.replace([&](const std::filesystem::path& staged) {
    weights.save(staged / detail::weights_file);
    for (const auto& file : files) {
      detail::write_atomically(staged / file.first, [&](std::ostream& out) { out << file.second; });
    }
  });
}

}  // namespace maskattn
// NOLINTEND(misc-definitions-in-headers)
