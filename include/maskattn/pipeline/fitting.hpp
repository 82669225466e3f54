// Fits a recipe to its model and to what its corpus turns out to be, and warns of settings that do not fit.
#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "maskattn/corpus/corpus_files.hpp"
#include "maskattn/corpus/pair_survey.hpp"
#include "maskattn/documents/instruction.hpp"
#include "maskattn/pipeline/recipe.hpp"
#include "maskattn/text/settings.hpp"
#include "maskattn/train/packed_examples.hpp"

namespace maskattn::detail {

/// The run's recipe for a model of this kind. The default objective gives way to the model's.
inline Recipe recipe_for(Objective objective, Recipe recipe) {
  require(recipe.objective == objective || recipe.objective == Objective::autoregressive, "the recipe is for ",
          in_words(recipe.objective), ", but the model type is ", in_words(objective));
  recipe.set_objective(objective);
  recipe.check();
  return recipe;
}

/// Decides whether the model translates sentence by sentence. One that did so before needs less evidence.
inline void settle_split(Recipe& recipe, const PairFacts& facts, bool was_translator, const Warn& note) {
  TextOptions& text = recipe.text;
  if (text.split != Split::automatic) return;
  was_translator = was_translator || is_pretrained_translator(recipe.subwords, text.source_prefix);
  const bool translates =
      has_two_sides(recipe.objective) && facts.parallel_sentences && (facts.punctuated || was_translator);
  text.split = translates ? Split::sentences : Split::never;
  if (!translates) return;
  text.carry = text.carry && facts.keep_spans;
  note(
      "the pairs are sentences of like length, so the model will translate sentence by sentence. Setting split=never "
      "prevents that");
}

/// A search that came with a saved model, and was not asked for, must not rule out the lengths of the new targets.
inline void fit_lengths(SearchOptions& search, std::span<const SearchOptions> inherited, const PackedExamples& examples,
                        const Warn& note) {
  Index shortest = std::numeric_limits<Index>::max();
  Index longest = 0;
  for (Index i = 0; i < examples.size(); ++i) {
    shortest = std::min(shortest, examples.target_size(i));
    longest = std::max(longest, examples.target_size(i));
  }
  const auto is_inherited = [&](Index SearchOptions::*length) {
    return std::ranges::count(inherited, search.*length, length) > 0;
  };
  if (search.min_length > shortest && is_inherited(&SearchOptions::min_length)) {
    note(concat("setting min_length falls from ", search.min_length, " to ", shortest, ", as in the shortest target"));
    search.min_length = shortest;
  }
  if (search.max_length > 0 && search.max_length <= longest && is_inherited(&SearchOptions::max_length)) {
    note(concat("setting max_length was ", search.max_length, ", which is below the longest target, so it is dropped"));
    search.max_length = 0;
  }
}

/// The named task that has the run's source prefix is the one being tuned, so it gets the run's settings.
inline void update_tuned_task(std::map<std::string, std::string>& tasks, const Recipe& recipe) {
  const std::string_view prefix = trimmed_end(recipe.text.source_prefix);
  for (auto& [name, json] : tasks) {
    Json settings = parse_json(json, name);
    if (prefix.empty() || trimmed_end(settings.value("source_prefix", "")) != prefix) continue;
    settings.update(settings_to_json(recipe.search));
    settings["split"] = setting_to_json(recipe.text.split);
    json = settings.dump();
  }
}

inline void warn_of_settings(const Recipe& recipe, Index steps, const PackedExamples& examples, const Warn& note) {
  if (steps <= recipe.training.warmup) {
    note(concat("the run ends within its warmup of ", recipe.training.warmup,
                " steps, so it will learn little. Shorten that, or train for longer"));
  }
  const ModelConfig& config = recipe.model;
  if (recipe.training.consistency > 0 &&
      std::max({config.dropout, config.attention_dropout, config.inner_dropout}) == 0) {
    note("setting consistency doubles the work, but without dropout both passes are the same");
  }
  const Index least = recipe.search.min_length;
  Index too_short = 0;
  for (Index i = 0; i < examples.size(); ++i) too_short += examples.target_size(i) < least ? 1 : 0;
  if (has_two_sides(recipe.objective) && 2 * too_short > examples.size()) {
    note(concat("setting min_length is ", least, ", so outputs will be longer than most targets are"));
  }
}

}  // namespace maskattn::detail
