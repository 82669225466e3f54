// How to decode: the settings of beam search, sampling and Mask-Predict.
#pragma once

#include <algorithm>
#include <any>
#include <array>
#include <cmath>
#include <string_view>
#include <vector>

#include "maskattn/core/settings.hpp"
#include "maskattn/core/shape.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/models/objective.hpp"

namespace maskattn {

/// What a hypothesis's log-probability is divided by.
enum class LengthPenalty {
  power,  ///< length^exponent, as in fairseq.
  gnmt,   ///< ((5 + length) / 6)^exponent, as in Vaswani et al. (2017).
};

constexpr auto names(LengthPenalty /*tag*/) { return std::to_array<std::string_view>({"power", "gnmt"}); }

/// When a beam that has as many ended outputs as places gives up the others.
enum class Stop {
  beaten,   ///< When each of those ended beats the best that is still going, at its present length.
  full,     ///< At once.
  certain,  ///< When none that is going could beat them at any length.
};

constexpr auto names(Stop /*tag*/) { return std::to_array<std::string_view>({"beaten", "full", "certain"}); }

/// What the end token of an output that reaches the length limit adds to its score.
enum class LimitEnd {
  scored,  ///< Its log-probability, and 1 to the length.
  forced,  ///< Only 1 to the length.
  absent,  ///< Nothing.
};

constexpr auto names(LimitEnd /*tag*/) { return std::to_array<std::string_view>({"scored", "forced", "absent"}); }

/// `describe` says what each member means.
struct SearchOptions {
  Index beam = 5;
  double length_exponent = 1;
  LengthPenalty length_penalty = LengthPenalty::power;
  Index max_length = 0;
  Index batch_size = 32;
  Index min_length = 1;
  Index no_repeat = 0;
  Index n_best = 1;
  bool sample = false;
  double temperature = 1;
  Index top_k = 0;
  double top_p = 1;
  Index sample_seed = 1;
  Index passes = 10;
  Index length_beam = 5;
  Stop stop = Stop::beaten;
  LimitEnd limit_end = LimitEnd::scored;
  Token first_token = -1;
  bool renormalize = false;
  bool ban_start = true;
  double min_p = 0;
  double repetition_penalty = 1;
  double copy_bonus = 1;
  Index no_copy = 0;
  std::vector<Tokens> banned{};  ///< `ban_words` makes them from text.
  Tokens banned_first{};
  Tokens end_tokens{};
  bool bf16_cache = false;
  Index min_total = 0;
  Index max_total = 0;

  static void describe(auto& self, auto&& visit) {
    visit(self.beam, Setting{"beam", "hypotheses kept for each sentence; 1 is greedy", 1, 1024});
    visit(self.length_exponent, Setting{"length_exponent", "higher favours longer output", -16, 16});
    visit(self.length_penalty, Setting{"length_penalty", "divide by length^exponent, or ((5 + length) / 6)^exponent"});
    visit(self.min_length, Setting{"min_length", "output tokens before the end token may come"});
    visit(self.max_length, Setting{"max_length", "output tokens, with the end token; 0 follows the source's length"});
    visit(self.min_total, Setting{"min_total", "as min_length, but counting a language model's prompt too"});
    visit(self.max_total, Setting{"max_total", "the same for max_length, and used only if that is 0"});
    visit(self.no_repeat, Setting{"no_repeat", "no run of this many tokens comes twice; 0 allows any"});
    visit(self.no_copy, Setting{"no_copy", "no run of this many tokens of the source is copied; 0 allows any"});
    visit(self.repetition_penalty,
          Setting{"repetition_penalty", "above 1, tokens that the output has are less likely", 1e-6, 1e6});
    visit(self.copy_bonus, Setting{"copy_bonus", "above 1, tokens that the source has are more likely", 1e-6, 1e6});
    visit(self.banned, Setting{"banned", "runs of ids that no output holds, as in [[7],[8,9]]"});
    visit(self.banned_first, Setting{"banned_first", "ids that no output starts with"});
    visit(self.end_tokens, Setting{"end_tokens", "ids that end an output, besides the model's own"});
    visit(self.stop, Setting{"stop", "when a beam that is full of ended outputs gives up"});
    visit(self.limit_end, Setting{"limit_end", "how the end token counts at max_length"});
    visit(self.first_token, Setting{"first_token", "an id that starts every output at no cost; -1 is none", -1, 1e7});
    visit(self.ban_start, Setting{"ban_start", "no output holds the start token"});
    visit(self.renormalize, Setting{"renormalize", "a beam shares the banned tokens' probability among the others"});
    visit(self.n_best, Setting{"n_best", "outputs for each sentence; a narrower beam is widened", 1, 1024});
    visit(self.sample, Setting{"sample", "draw each token by its probability, in place of a beam search"});
    visit(self.temperature, Setting{"temperature", "what sampling divides the logits by", 1e-6, 1e6});
    visit(self.top_k, Setting{"top_k", "sample among this many of the likeliest tokens; 0 is all"});
    visit(self.top_p, Setting{"top_p", "and among the fewest of those that hold this share", 1e-9, 1});
    visit(self.min_p, Setting{"min_p", "and among those with at least this share of the best one's chance", 0, 1});
    visit(self.sample_seed, Setting{"sample_seed", "of sampling", 0, 9e15});
    visit(self.passes, Setting{"passes", "of Mask-Predict", 1, 1024});
    visit(self.length_beam, Setting{"length_beam", "lengths that Mask-Predict tries", 1, 1024});
    visit(self.batch_size, Setting{"batch_size", "sentences decoded together", 1, 65536});
    visit(self.bf16_cache, Setting{"bf16_cache", "on a CPU, keep the keys and values of earlier tokens in bf16"});
  }

  void check() const {
    detail::check_ranges(*this);
    detail::require(max_length != 1, "setting max_length is 1, which leaves room for the end token alone");
    detail::require(max_length == 0 || min_length < max_length, "setting min_length is ", min_length,
                    ", which leaves no room for the end token within max_length ", max_length);
    detail::require(sample || (temperature == 1 && top_k == 0 && top_p == 1 && min_p == 0),
                    "settings temperature, top_k, top_p and min_p need sample to be true");
    detail::require(std::ranges::count(banned, Tokens()) == 0, "setting banned has an empty run of tokens");
  }

  bool has_penalties() const { return repetition_penalty != 1 || copy_bonus != 1; }

  /// Whether any token is penalised, banned or an end, other than by `min_length`, `no_repeat` and `ban_start`.
  bool has_token_rules() const {
    return has_penalties() || no_copy > 0 || !banned.empty() || !banned_first.empty() || !end_tokens.empty();
  }

  /// Whether a request without required terms has one output under way, whose tokens are final once they are chosen.
  bool follows_one_output() const { return n_best == 1 && (sample || beam == 1); }

  /// Whether `max_total` lets a token follow a prompt of this length.
  bool leaves_room_after(Index prompt) const { return max_length > 0 || max_total == 0 || max_total > prompt + 1; }

  /// `length` counts the end token.
  double score(double log_probability, Index length) const {
    const auto n = static_cast<double>(length);
    return log_probability / std::pow(length_penalty == LengthPenalty::gnmt ? (5 + n) / 6 : n, length_exponent);
  }
};

namespace detail {

inline bool counts_prompt(std::string_view setting) { return setting == "min_total" || setting == "max_total"; }

/// Whether a member of `SearchOptions` means anything to a model of this kind.
inline bool applies(std::string_view setting, Objective objective) {
  if (counts_prompt(setting)) return objective == Objective::lm;
  constexpr auto to_all = std::to_array<std::string_view>({"min_length", "max_length", "n_best", "batch_size"});
  const bool of_mask_predict = setting == "passes" || setting == "length_beam";
  return std::ranges::count(to_all, setting) > 0 || of_mask_predict == (objective == Objective::cmlm);
}

inline void require_applies(std::string_view setting, Objective objective) {
  const char* const others =
      objective == Objective::cmlm ? "beam search or sampling. Use passes and length_beam" : "Mask-Predict";
  require(applies(setting, objective), "this is ", in_words(objective), ", but setting ", setting, " is for ",
          counts_prompt(setting) ? "a language model" : others);
}

/// Calls `visit(member, default, name)` for each setting that is not at its default.
void for_each_changed(auto& options, const auto& visit) {
  std::vector<std::any> defaults;
  const SearchOptions plain;
  SearchOptions::describe(plain, [&](const auto& value, const Setting&) { defaults.emplace_back(value); });
  auto next = defaults.begin();
  SearchOptions::describe(options, [&]<class T>(T& member, const Setting& setting) {
    const auto& usual = std::any_cast<const T&>(*next++);
    if (member != usual) visit(member, usual, setting.name);
  });
}

/// Throws if a setting names a token that the model lacks.
inline void check_token_ids(const SearchOptions& options, Index vocabulary) {
  const auto check = [&](const Tokens& ids, std::string_view setting) {
    for (const Token id : ids) {
      require(id >= 0 && id < vocabulary, "setting ", setting, " has the token id ", id,
              ", but the model's ids are from 0 to ", vocabulary - 1);
    }
  };
  for (const Tokens& run : options.banned) check(run, "banned");
  check(options.banned_first, "banned_first");
  check(options.end_tokens, "end_tokens");
}

/// Throws if a setting was changed that a model of this kind would ignore.
inline void check_for(const SearchOptions& options, Objective objective) {
  for_each_changed(options, [&](const auto&, const auto&, std::string_view name) { require_applies(name, objective); });
  options.check();
}

/// Puts such settings back to their defaults.
inline SearchOptions only_for(SearchOptions options, Objective objective) {
  for_each_changed(options, [&]<class T>(T& member, const T& usual, std::string_view name) {
    if (!applies(name, objective)) member = usual;
  });
  return options;
}

}  // namespace detail
}  // namespace maskattn
