// A search and its named tasks as the keys of generation_config.json and task_specific_params.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "maskattn/pretrained/tasks.hpp"

namespace maskattn::detail {

/// The way back from `pretrained_search`. It gives every key, and null for one that is not set.
inline Json generation_keys(const SearchOptions& search, const ModelConfig& model) {
  require(search.length_penalty == LengthPenalty::power,
          "setting length_penalty is gnmt, which transformers lacks. Set it to power");
  const auto only_if = [](bool wanted, const Json& value) { return wanted ? value : Json(); };
  const bool forced_end = search.limit_end != LimitEnd::absent;
  // Their limit cannot follow the source's length, and without one they stop after 20 tokens.
  const Index max_length = search.max_length > 0 ? search.max_length : std::min<Index>(model.max_positions, 1024);
  Json keys{{"length_penalty", search.length_exponent},
            {"early_stopping", search.stop == Stop::certain ? Json("never") : Json(search.stop == Stop::full)},
            {"max_length", max_length + (forced_end ? 1 : 0)},
            {"min_length", search.min_length > 0 ? search.min_length + 1 : 0},
            {"no_repeat_ngram_size", search.no_repeat},
            {"forced_bos_token_id", only_if(search.first_token >= 0, search.first_token)},
            {"forced_eos_token_id", only_if(forced_end, model.end_token)},
            {"renormalize_logits", search.renormalize},
            {"do_sample", search.sample},
            {"temperature", search.temperature},
            {"top_k", search.sample ? search.top_k : 50},
            {"top_p", search.top_p}};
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
inline Json generation_config(const SearchOptions& search, const ModelConfig& model) {
  SearchOptions defaults;
  read_known_settings(defaults, generation_settings({Json::object(), ""}, model.start_token), "");
  const Json keys = generation_keys(search, model);
  Json json = keys_that_differ(keys, generation_keys(defaults, model));
  for (const char* key : {"eos_token_id", "max_length"}) json[key] = keys.at(key);
  json["decoder_start_token_id"] = model.start_token;
  return json;
}

/// transformers joins a prefix to the source as it is.
inline std::string their_prefix(const std::string& prefix) {
  return prefix.empty() || prefix.ends_with(' ') ? prefix : prefix + ' ';
}

/// What each task changes of the model's own search and prefix.
inline Json task_specific_params(const std::map<std::string, std::string>& tasks, const SearchOptions& search,
                                 const std::string& prefix, const ModelConfig& model) {
  Json all = Json::object();
  for (const auto& [name, json] : tasks) {
    const Json settings = parse_json(json, name);
    if (settings.contains(task_request_key)) {
      all[name] = settings[task_request_key];
      continue;
    }
    SearchOptions own = search;
    read_known_settings(own, settings, name);
    all[name] = keys_that_differ(generation_keys(own, model), generation_keys(search, model));
    all[name]["prefix"] = their_prefix(ConfigFields(settings, name).get("source_prefix", prefix));
  }
  return all;
}

}  // namespace maskattn::detail
