// Hugging Face's generation settings as `SearchOptions`.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "maskattn/decode/options.hpp"
#include "maskattn/pretrained/family.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// Hugging Face's lengths include the start token. The defaults are greedy search and this library's length limit.
inline SearchOptions pretrained_search(const ConfigFields& g, Token start) {
  const auto contains = [](const Json& list, const Json& entry) {
    return std::count(list.begin(), list.end(), entry) > 0;
  };
  const bool forced_end = g.has("forced_eos_token_id");
  const Index new_tokens = g.get("max_new_tokens", g.get<Index>("max_length", 0) - 1);
  const bool has_limit = new_tokens >= 0;
  SearchOptions search{
      .beam = g.get<Index>("num_beams", 1),
      .length_exponent = g.get("length_penalty", 1.0),
      .max_length = has_limit ? new_tokens + (forced_end ? 0 : 1) : 0,
      .min_length = std::max<Index>(0, g.get("min_new_tokens", g.get<Index>("min_length", 0) - 1)),
      .no_repeat = g.get<Index>("no_repeat_ngram_size", 0),
      .sample = g.get("do_sample", false),
      .stop = Stop::certain,
      .limit_end = forced_end ? LimitEnd::forced : LimitEnd::absent,
      .first_token =
          g.get<Token>("forced_bos_token_id",
                       g.get("force_bos_token_to_be_generated", false) ? g.get<Token>("bos_token_id", 0) : -1),
      .renormalize = g.get("renormalize_logits", false),
      .ban_start = contains(g["bad_words_ids"], Json::array({start})) || contains(g["suppress_tokens"], start)};
  if (g["early_stopping"] != "never") search.stop = g.get("early_stopping", false) ? Stop::full : Stop::beaten;
  if (search.sample) {
    search.temperature = g.get("temperature", 1.0);
    search.top_k = g.get<Index>("top_k", 50);
    search.top_p = g.get("top_p", 1.0);
  }
  return search;
}

/// The settings that would change the output but are not implemented. Only the start token can be banned.
inline std::vector<std::string> unsupported_settings(const ConfigFields& g, const ModelConfig& model) {
  const Token start = model.start_token;
  const Json neutral_values{{"repetition_penalty", 1},
                            {"encoder_repetition_penalty", 1},
                            {"encoder_no_repeat_ngram_size", 0},
                            {"num_beam_groups", 1},
                            {"typical_p", 1},
                            {"penalty_alpha", 0},
                            {"min_p", 0},
                            {"epsilon_cutoff", 0},
                            {"eta_cutoff", 0},
                            {"num_return_sequences", 1},
                            {"forced_eos_token_id", model.end_token},
                            {"bad_words_ids", Json::array({Json::array({start})})},
                            {"suppress_tokens", Json::array({start})},
                            {"begin_suppress_tokens", Json::array()},
                            {"sequence_bias", Json::array()},
                            {"forced_decoder_ids", Json::array()},
                            {"exponential_decay_length_penalty", nullptr}};
  std::vector<std::string> keys;
  for (const auto& item : neutral_values.items()) {
    if (!g[item.key()].empty() && g[item.key()] != item.value()) keys.push_back(item.key());
  }
  if (g.get("do_sample", false) && g.get<Index>("num_beams", 1) > 1) keys.emplace_back("num_beams with do_sample");
  return keys;
}

inline Json generation_settings(const ConfigFields& g, Token start) {
  Json settings = settings_to_json(pretrained_search(g, start));
  const auto prefix = g.get<std::string>("prefix", "");
  settings["source_prefix"] = is_blank(prefix) ? "" : prefix;
  return settings;
}

}  // namespace maskattn::detail
