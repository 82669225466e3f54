// A search and its named tasks as the keys of generation_config.json and task_specific_params.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "maskattn/pretrained/tasks.hpp"

namespace maskattn::detail {

inline Json only_if(bool wanted, const Json& value) { return wanted ? value : Json(); }

/// The way back from `read_lengths`. There is always a limit, since without one they stop after 20 tokens.
inline Json length_keys(const SearchOptions& search, Index max_positions, Objective objective) {
  const Index uncounted_end = search.limit_end == LimitEnd::absent ? 1 : 0;
  if (objective != Objective::lm) {
    const Index most = search.max_length > 0 ? search.max_length : std::min<Index>(max_positions, 1024);
    return {{"max_length", most - uncounted_end + 1},
            {"min_length", search.min_length > 0 ? search.min_length + 1 : 0}};
  }
  require(search.min_length == 0 || search.min_total == 0,
          "settings min_length and min_total are both above 0, but transformers follows only one");
  const Index total = search.max_total > 0 ? search.max_total - uncounted_end : max_positions;
  return {{"max_new_tokens", only_if(search.max_length > 0, search.max_length - uncounted_end)},
          {"max_length", only_if(search.max_length == 0, total)},
          {"min_new_tokens", only_if(search.min_length > 0, search.min_length)},
          {"min_length", search.min_total}};
}

/// The way back from `pretrained_search`. It gives every key, and null for one that is not set.
inline Json generation_keys(const SearchOptions& search, const ModelConfig& model, Objective objective) {
  require(search.length_penalty == LengthPenalty::power,
          "setting length_penalty is gnmt, which transformers lacks. Set it to power");
  require(search.first_token < 0 || objective != Objective::lm,
          "setting first_token has no equal in a language model of transformers");
  const bool forced_end = search.limit_end != LimitEnd::absent;
  Json keys{{"length_penalty", search.length_exponent},
            {"early_stopping", search.stop == Stop::certain ? Json("never") : Json(search.stop == Stop::full)},
            {"no_repeat_ngram_size", search.no_repeat},
            {"forced_bos_token_id", only_if(search.first_token >= 0, search.first_token)},
            {"forced_eos_token_id", only_if(forced_end, model.end_token)},
            {"renormalize_logits", search.renormalize},
            {"do_sample", search.sample},
            {"temperature", search.temperature},
            {"top_k", search.sample ? search.top_k : 50},
            {"top_p", search.top_p}};
  keys.update(length_keys(search, model.max_positions, objective));
  keys.update(token_rule_keys(search, markers_of(model)));
  return keys;
}

inline Json keys_that_differ(const Json& keys, const Json& from) {
  Json different = Json::object();
  for (const auto& item : keys.items()) {
    if (item.value() != from.at(item.key())) different[item.key()] = item.value();
  }
  return different;
}

/// Without the keys that are at their defaults, some of which transformers would warn of.
inline Json generation_config(const SearchOptions& search, const ModelConfig& model, Objective objective) {
  SearchOptions defaults;
  read_known_settings(defaults, generation_settings({Json::object(), ""}, model.start_token), "");
  const Json keys = generation_keys(search, model, objective);
  Json json = keys_that_differ(keys, generation_keys(defaults, model, objective));
  for (const char* key : {"eos_token_id", "max_length"}) json[key] = keys.at(key);
  json[objective == Objective::lm ? "bos_token_id" : "decoder_start_token_id"] = model.start_token;
  return json;
}

/// transformers joins a prefix to the source as it is.
inline std::string their_prefix(const std::string& prefix) {
  return prefix.empty() || prefix.ends_with(' ') ? prefix : prefix + ' ';
}

/// What each task changes of the model's own search and prefix.
inline Json task_specific_params(const std::map<std::string, std::string>& tasks, const SearchOptions& search,
                                 const std::string& prefix, const ModelConfig& model, Objective objective) {
  Json all = Json::object();
  for (const auto& [name, json] : tasks) {
    const Json settings = parse_json(json, name);
    if (settings.contains(task_request_key)) {
      all[name] = settings[task_request_key];
      continue;
    }
    SearchOptions own = search;
    read_known_settings(own, settings, name);
    all[name] = keys_that_differ(generation_keys(own, model, objective), generation_keys(search, model, objective));
    all[name]["prefix"] = their_prefix(ConfigFields(settings, name).get("source_prefix", prefix));
  }
  return all;
}

}  // namespace maskattn::detail
