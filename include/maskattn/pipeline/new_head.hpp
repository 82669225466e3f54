// The head that a classifier is trained with: its init's as far as that fits the data, and otherwise a new one.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>

#include "maskattn/pipeline/recipe.hpp"
#include "maskattn/pretrained/stack_config.hpp"

namespace maskattn::detail {

/// Without labels. A pretrained encoder gets the head that transformers would give it, so that it can be exported.
inline HeadConfig usual_head(const Recipe& recipe) {
  const StackFamily* family = find_stack_family(setting_to_json(recipe.subwords));
  return family != nullptr ? head_settings(*family, recipe.objective, recipe.model.dim) : HeadConfig();
}

/// `labels` are those of the training data.
inline void fit_head(Recipe& recipe, const std::set<std::string>& labels, const std::optional<Recipe>& init) {
  HeadConfig& head = recipe.model.head;
  if (init && init->objective != recipe.objective && head == init->model.head) head = usual_head(recipe);
  if (recipe.objective == Objective::tagger) head.pooling = "none";
  require(recipe.objective == Objective::tagger || !head.poolings().empty(),
          "setting pooling is none, but a classifier of texts needs one. For tokens, the objective is tagger");

  const auto is_known = [&](const std::string& label) { return std::ranges::count(head.labels, label) > 0; };
  if (head.label_scores == LabelScores::softmax && std::ranges::all_of(labels, is_known)) return;
  head.labels.assign(labels.begin(), labels.end());
  head.label_scores = LabelScores::softmax;
}

/// What the names of the parameters begin with that a saved head cannot give to another. Nothing if it can give all.
inline std::optional<std::string> replaced_part(const HeadConfig& saved, HeadConfig head) {
  if (head == saved) return std::nullopt;
  head.labels = saved.labels;
  head.label_scores = saved.label_scores;
  return head == saved ? "head.output." : "head.";
}

}  // namespace maskattn::detail
