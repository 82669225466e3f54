// The search of a Hugging Face model and of each of its named tasks, from the files that transformers takes them from.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>

#include "maskattn/pretrained/generation.hpp"

namespace maskattn::detail {

/// A task that asks for something unsupported has these two keys in place of settings.
inline constexpr const char* task_refusal_key = "refusal";  ///< The error for whoever uses it.
inline constexpr const char* task_request_key = "request";  ///< Its entry in task_specific_params.

/// generation_config.json replaces config.json, but for the prefix, which is no part of their search.
inline ConfigFields generation_fields(const ConfigFields& c, const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "generation_config.json";
  if (!file_exists(file)) return c;
  ConfigFields g(read_json_object(file), file.string());
  if (!g.has("prefix")) g.overlay({{"prefix", c["prefix"]}}, c.file());
  // Without a start token transformers cannot use the file, so the model's own tokens contradict nothing.
  const bool starts = g.has("decoder_start_token_id") || g.has("bos_token_id");
  require(!starts || g.has("eos_token_id"), g.file(), ": has no eos_token_id, so no output would end before its limit");
  if (starts && !g.has("decoder_start_token_id")) g.overlay({{"decoder_start_token_id", g["bos_token_id"]}}, g.file());
  return g;
}

/// Of the search and the text, in the format of this library's config.json. `where` begins an error about a range.
inline Json search_settings(ConfigFields g, const ModelConfig& model, Objective objective, const std::string& where) {
  const Token start = g.get("decoder_start_token_id", model.start_token);
  require(start == model.start_token, where, ": decoder_start_token_id is ", start, ", but the model's is ",
          model.start_token);

  // Our end token closes the source too, so it must be among those that end an output. It is listed first.
  Json ends = g.has("eos_token_id") ? as_list(g["eos_token_id"]) : Json::array({model.end_token});
  const auto own = std::ranges::find(ends, Json(model.end_token));
  require(own != ends.end(), where, ": eos_token_id leaves out ", model.end_token,
          ", which ends the model's texts. That is not supported");
  std::rotate(ends.begin(), own, std::next(own));
  g.overlay({{"eos_token_id", ends.size() == 1 ? ends[0] : ends}}, g.file());

  Json settings = generation_settings(g, start, model.vocabulary, objective);
  SearchOptions search;
  read_known_settings(search, settings, where);  // which checks their ranges
  return settings;
}

/// The settings of each task, as JSON. One that cannot be followed does not keep the model from its others.
inline std::map<std::string, std::string> named_tasks(const ConfigFields& c, const ConfigFields& g,
                                                      const ModelConfig& model, Objective objective) {
  std::map<std::string, std::string> tasks;
  const Json listed = c["task_specific_params"];
  for (const auto& task : listed.items()) {
    const std::string where = c.file() + ": task " + task.key();
    Json settings;
    try {
      ConfigFields with_task = g;
      with_task.overlay(task.value(), where);
      settings = search_settings(with_task, model, objective, where);
    } catch (const Error& error) {
      settings = {{task_refusal_key, replace_invalid_utf8(error.what())}, {task_request_key, task.value()}};
    }
    tasks[task.key()] = settings.dump();
  }
  return tasks;
}

/// The settings of a task to use. Throws if it asks for something that is not supported.
inline Json task_settings(const std::string& name, const std::string& json) {
  Json settings = parse_json(json, name);
  if (settings.contains(task_refusal_key)) {
    fail("the task ", name, " cannot be used: ", setting_from_json<std::string>(settings[task_refusal_key], {}, name));
  }
  return settings;
}

}  // namespace maskattn::detail
