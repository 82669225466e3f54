// The generation settings of Hugging Face that would change the output, and that this library lacks.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "maskattn/models/objective.hpp"
#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// A key that holds one token id, or a list of them.
inline Tokens listed_token_ids(const ConfigFields& g, const std::string& key) {
  if (!g.has(key)) return {};
  if (!g[key].is_array()) return {g.get<Token>(key)};
  return setting_from_json<Tokens>(g[key], {key, "", -1e9, 1e9}, g.file());
}

/// Those keys that have an effect with their values and in their kind of search, in transformers 4.57 or 5.
inline std::vector<std::string> lacking_generation_keys(const ConfigFields& g, Objective objective) {
  const bool samples = g.get("do_sample", false);
  const bool has_beams = g.get<Index>("num_beams", 1) > 1;
  const auto top_k = g.get<Index>("top_k", 50);
  const bool is_assisted = g.has("prompt_lookup_num_tokens") || g.has("assistant_early_exit");
  const auto is_share = [&](const char* key) { return g.get(key, 0.0) > 0 && g.get(key, 0.0) < 1; };
  const Json decay = g["exponential_decay_length_penalty"];
  const Tokens ends = listed_token_ids(g, "eos_token_id");
  const Tokens forced_ends = listed_token_ids(g, "forced_eos_token_id");

  std::vector<std::string> keys;
  const auto lacks = [&](const char* key, bool has_effect) {
    if (g.has(key) && has_effect) keys.emplace_back(key);
  };
  for (const char* key : {"watermarking_config", "max_time"}) lacks(key, true);
  for (const char* key : {"stop_strings", "sequence_bias", "force_words_ids", "constraints"}) {
    lacks(key, !g[key].empty());
  }
  for (const char* key : {"token_healing", "is_assistant", "use_mtp"}) lacks(key, g.get(key, false));
  lacks("guidance_scale", g.get("guidance_scale", 1.0) != 1);
  lacks("exponential_decay_length_penalty", !decay.is_array() || decay.size() != 2 || decay[1] != 1);
  lacks("cache_implementation", g["cache_implementation"] == "quantized");
  lacks("forced_eos_token_id", !ends.empty() && forced_ends != Tokens{ends.front()});
  lacks("forced_bos_token_id", objective == Objective::lm);  // There it would follow only a prompt of one token.
  if (has_beams) {
    lacks("num_beam_groups", g.get<Index>("num_beam_groups", 1) > 1);
    if (samples) keys.emplace_back("do_sample beside num_beams");
  } else {
    lacks("dola_layers", true);
    lacks("assistant_ensemble_weight", is_assisted);
    lacks("penalty_alpha", !samples && top_k > 1 && g.get("penalty_alpha", 0.0) > 0);
  }
  if (samples) {
    // A top_h of 1 still keeps only the 100 likeliest tokens.
    lacks("top_h", g.get("top_h", 1.0) < 1 || top_k == 0 || top_k > 100);
    lacks("typical_p", g.get("typical_p", 1.0) < 1);
    for (const char* key : {"epsilon_cutoff", "eta_cutoff"}) lacks(key, is_share(key));
  }
  return keys;
}

/// Throws, with the names of all such keys.
inline void refuse_lacking_generation_keys(const ConfigFields& g, Objective objective) {
  std::string names;
  for (const std::string& key : lacking_generation_keys(g, objective)) names += (names.empty() ? "" : ", ") + key;
  require(names.empty(), std::filesystem::path(g.file()).parent_path().string(),
          ": these generation settings change the output, and are not supported: ", names,
          ". To go on without them, copy the folder, and delete them from its generation_config.json or config.json");
}

}  // namespace maskattn::detail
