// Hugging Face's generation settings as `SearchOptions`.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "maskattn/decode/options.hpp"
#include "maskattn/pretrained/family.hpp"
#include "maskattn/pretrained/generation_refusals.hpp"
#include "maskattn/text/unicode.hpp"

namespace maskattn::detail {

/// Hugging Face's `min_length` and `max_length` count all that the decoder has read: the start token, or a language
/// model's prompt. Without a length, the limit is this library's.
inline void read_lengths(SearchOptions& search, const ConfigFields& g, Objective objective) {
  const bool forced_end = g.has("forced_eos_token_id");
  search.limit_end = forced_end ? LimitEnd::forced : LimitEnd::absent;
  const auto with_end = [&](Index tokens) { return tokens <= 0 ? 0 : tokens + (forced_end ? 0 : 1); };
  const auto least = g.get<Index>("min_length", 0);
  const auto most = g.get<Index>("max_length", 0);
  const bool has_prompt = objective == Objective::lm;
  if (has_prompt && !g.has("min_new_tokens")) search.min_total = std::max<Index>(0, least);
  if (has_prompt && !g.has("max_new_tokens")) search.max_total = with_end(most);
  search.min_length = std::max<Index>(0, g.get("min_new_tokens", has_prompt ? 0 : least - 1));
  search.max_length = with_end(g.get("max_new_tokens", has_prompt ? 0 : most - 1));
  if (search.max_length > 0) search.min_length = std::min(search.min_length, search.max_length - 1);
}

inline void read_sampling(SearchOptions& search, const ConfigFields& g) {
  search.sample = g.get("do_sample", false);
  if (!search.sample) return;
  search.temperature = g.get("temperature", 1.0);
  search.top_k = g.get<Index>("top_k", 50);
  search.top_p = std::clamp(g.get("top_p", 1.0), 1e-9, 1.0);
  search.min_p = g.get("min_p", 0.0);
}

/// Such a run can be among `suppress_tokens`, but has no effect among `bad_words_ids`.
inline bool is_lone_end(const Tokens& run, const Tokens& ends) {
  return run.size() == 1 && std::ranges::count(ends, run.front()) > 0;
}

/// The first of `eos_token_id` is the model's own end token, and so no setting of the search.
inline void read_token_lists(SearchOptions& search, const ConfigFields& g, Token start, Index vocabulary) {
  // In these lists, transformers passes over an id that the model lacks.
  const auto known_ids = [&](const char* key) {
    Tokens ids = listed_token_ids(g, key);
    std::erase_if(ids, [&](Token id) { return id < 0 || id >= vocabulary; });
    return ids;
  };
  const Tokens ends = known_ids("eos_token_id");
  if (!ends.empty()) search.end_tokens.assign(ends.begin() + 1, ends.end());
  search.banned_first = known_ids("begin_suppress_tokens");

  if (g.has("bad_words_ids")) {
    search.banned = setting_from_json<std::vector<Tokens>>(g["bad_words_ids"], {"bad_words_ids", ""}, g.file());
  }
  std::erase_if(search.banned, [&](const Tokens& run) { return is_lone_end(run, ends); });
  for (const Token id : known_ids("suppress_tokens")) search.banned.push_back({id});
  search.ban_start = !is_lone_end({start}, ends) && std::erase(search.banned, Tokens{start}) > 0;
}

/// The default is greedy search. Throws for a key that would change the output and has no counterpart here.
inline SearchOptions pretrained_search(const ConfigFields& g, Token start, Index vocabulary, Objective objective) {
  refuse_lacking_generation_keys(g, objective);
  SearchOptions search{.beam = g.get<Index>("num_beams", 1),
                       .length_exponent = g.get("length_penalty", 1.0),
                       .no_repeat = std::max<Index>(0, g.get<Index>("no_repeat_ngram_size", 0)),
                       .n_best = g.get<Index>("num_return_sequences", 1),
                       .stop = Stop::certain,
                       .first_token = g.get<Token>(
                           "forced_bos_token_id",
                           g.get("force_bos_token_to_be_generated", false) ? g.get<Token>("bos_token_id", 0) : -1),
                       .renormalize = g.get("renormalize_logits", false),
                       .repetition_penalty = g.get("repetition_penalty", 1.0),
                       .copy_bonus = g.get("encoder_repetition_penalty", 1.0),
                       .no_copy = std::max<Index>(0, g.get<Index>("encoder_no_repeat_ngram_size", 0))};
  if (g["early_stopping"] != "never") search.stop = g.get("early_stopping", false) ? Stop::full : Stop::beaten;
  read_lengths(search, g, objective);
  read_sampling(search, g);
  read_token_lists(search, g, start, vocabulary);
  return search;
}

/// `vocabulary` is the number of the model's tokens.
inline Json generation_settings(const ConfigFields& g, Token start,
                                Index vocabulary = std::numeric_limits<Index>::max(),
                                Objective objective = Objective::autoregressive) {
  Json settings = settings_to_json(pretrained_search(g, start, vocabulary, objective));
  const auto prefix = g.get<std::string>("prefix", "");
  settings["source_prefix"] = is_blank(prefix) ? "" : prefix;
  return settings;
}

/// The way back, for the penalties, the lists of tokens, `no_copy`, `min_p` and `n_best`. An empty list is null.
inline Json token_rule_keys(const SearchOptions& search, Markers markers) {
  Tokens ends{markers.end};
  ends.insert(ends.end(), search.end_tokens.begin(), search.end_tokens.end());
  std::vector<Tokens> banned = search.banned;
  if (search.ban_start && markers.start != markers.end) banned.push_back({markers.start});
  std::vector<Tokens> bad_words;
  Tokens suppressed;
  for (const Tokens& run : banned) {
    if (is_lone_end(run, ends)) {
      suppressed.push_back(run.front());
    } else {
      bad_words.push_back(run);
    }
  }
  const auto unless_empty = [](const Json& list) { return list.empty() ? Json() : list; };
  return {{"eos_token_id", ends.size() == 1 ? Json(markers.end) : Json(ends)},
          {"bad_words_ids", unless_empty(bad_words)},
          {"suppress_tokens", unless_empty(suppressed)},
          {"begin_suppress_tokens", unless_empty(search.banned_first)},
          {"repetition_penalty", search.repetition_penalty},
          {"encoder_repetition_penalty", search.copy_bonus},
          {"encoder_no_repeat_ngram_size", search.no_copy},
          {"min_p", search.min_p > 0 ? Json(search.min_p) : Json()},
          {"num_return_sequences", search.n_best},
          {"num_beams", search.sample ? 1 : std::max(search.beam, search.n_best)}};
}

}  // namespace maskattn::detail
