// The model that a run begins with: a new one, or a saved one with whatever has been grafted onto it.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <tuple>
#include <utility>

#include "maskattn/models/resolve.hpp"
#include "maskattn/pipeline/any_model.hpp"
#include "maskattn/pipeline/graft.hpp"
#include "maskattn/pipeline/new_head.hpp"
#include "maskattn/pipeline/recipe.hpp"
#include "maskattn/pipeline/saved_model.hpp"

namespace maskattn::detail {

inline Recipe recipe_of(const SavedModel& model) {
  Recipe recipe;
  read_known_settings(recipe, model.settings(), model.where());
  recipe.objective = model.kind();
  if (model.pretrained()) recipe.training = fine_tuning(recipe.subwords, recipe.objective);
  return recipe;
}

/// The same, but an embedding model is trained as a classifier.
inline Recipe tuning_recipe(const SavedModel& model) {
  Recipe recipe = recipe_of(model);
  if (recipe.objective != Objective::embedder) return recipe;
  recipe.set_objective(Objective::classifier);
  recipe.model.head = usual_head(recipe);
  return recipe;
}

inline void require_can_start(Objective saved, Objective wanted, const std::filesystem::path& name) {
  const auto kind = [](Objective objective) { return std::pair(objective == Objective::lm, is_encoder(objective)); };
  require(kind(saved) == kind(wanted), name.string(), ": is ", in_words(saved), ", which cannot start ",
          in_words(wanted));
}

/// Calls `visit(key, change in words)` for each setting that differs.
template <class Options>
void for_each_change(const Options& from, const Options& to, const auto& visit) {
  const Json before = settings_to_json(from);
  const Json now = settings_to_json(to);
  for (const auto& item : now.items()) {
    const Json old = before.value(item.key(), item.value());  // a new sublayer's setting is no change
    if (old != item.value())
      visit(item.key(), concat("setting ", item.key(), " changes from ", old, " to ", item.value()));
  }
}

/// A resumed run may change how it trains, with a note, but not what its weights mean.
inline void check_changes(const std::filesystem::path& folder, const Recipe& before, const Recipe& recipe,
                          const Warn& note) {
  Json of_model = settings_to_json(recipe.model);
  of_model["objective"] = of_model["tree_neighbours"] = nullptr;
  for_each_change(before, recipe, [&](const std::string& key, const std::string& change) {
    require(!of_model.contains(key) || key.ends_with("dropout"), folder.string(), ": cannot resume if ", change);
    note(change);
  });
}

inline ModelConfig without_new_grafts(ModelConfig model, const ModelConfig& saved) {
  model.stack = before_graft(model.stack, saved.stack);
  model.decoder_stack = before_graft(model.decoder_stack, saved.decoder_stack);
  return model;
}

/// Whether a saved model differs from the one to train in its objective or its cross-attention, and in nothing else
/// that has weights, grafts apart. Then it can start all the tensors that they share.
inline bool is_sibling(const Recipe& saved, const Recipe& recipe) {
  const auto shape = [](const ModelConfig& model) {
    return std::tuple(model.stack, replace_cross(split_names(model.decoder_stack), "cross"), model.layers,
                      model.decoder_layers, model.norm, model.positions, model.input_norm, model.tie_embeddings,
                      model.norm_kind, model.biases, model.gated, model.tie_output, model.output_bias,
                      model.share_buckets, model.qk_norm, model.output_gate);
  };
  const ModelConfig model = without_new_grafts(recipe.model, saved.model);
  return has_two_sides(saved.objective) && shape(saved.model) == shape(model) &&
         (saved.objective != recipe.objective || saved.model.decoder_stack != model.decoder_stack);
}

/// A model with its first weights. What it turns out to be goes into the recipe.
inline AnyModel new_model(Recipe& recipe, Vocabulary vocabulary, const ProgramDevice& device) {
  recipe.model.vocabulary = vocabulary.size();
  const auto model = device.build(recipe.objective, recipe.model, Rng(recipe.training.seed));
  model->precision = device.precision;
  recipe.model = model->config();
  return Access::make<AnyModel>(model, std::move(vocabulary), recipe.search, recipe.text);
}

/// Makes the recipe's stacks say what is grafted onto a saved model, and takes over that model's kind of vocabulary.
inline void fit_to_saved(Recipe& recipe, const Recipe& saved, const std::filesystem::path& name,
                         const ProgramDevice& device) {
  require_can_start(saved.objective, recipe.objective, name);
  if (is_pretrained(saved.subwords) && saved.model.decoder_stack.empty()) {
    recipe.model.stack.text() = with_own_attention(recipe.model.stack, saved.model.stack);
  }
  require(
      markers_of(recipe.model) == markers_of(saved.model), name.string(),
      ": has other start and end tokens than the recipe. Begin with its settings, by saved_recipe or Recipe::inherit");
  const bool decoder_follows = recipe.model.decoder_stack.empty() && !device.fixed_decoder;
  if (decoder_follows)
    recipe.model.decoder_stack = decoder_following(recipe.model.stack, saved.model.decoder_stack, device.sublayers);
  recipe.model = device.resolve(recipe.objective, recipe.model);
  if (decoder_follows) {
    recipe.model.decoder_stack = with_saved_cross(recipe.model.decoder_stack, saved.model.decoder_stack);
  }
  recipe.model.stack = with_grafts(recipe.model.stack, saved.model.stack);
  recipe.model.decoder_stack = with_grafts(recipe.model.decoder_stack, saved.model.decoder_stack);
  recipe.subwords = saved.subwords;
}

/// Gives a model the saved one's weights, and says what it left as it was. Unless `first_new_token` is negative,
/// the tokens from that id on are new, and the model may have more of them than the saved one.
inline void take_weights(const AnyModel& start, const Recipe& recipe, const SavedModel& from,
                         const std::filesystem::path& name, const Warn& note, Index first_new_token = -1) {
  if (from.pretrained()) require(from.pretrained()->refusal_to_train.empty(), from.pretrained()->refusal_to_train);
  Recipe saved = recipe_of(from);
  const auto stored_name = [&](const std::string& own) { return name_before_graft(own, recipe.model, saved.model); };
  const std::string stacks = stacks_in_words(recipe.model);
  StoredWeights weights = from.open_weights();
  const bool has_new_tokens = first_new_token >= 0;
  const Vocabulary saved_words = has_new_tokens ? from.vocabulary() : start.vocabulary;
  for (const std::string& warning : from.check_provenance(weights.files(), saved_words)) note(warning);
  if (has_new_tokens) {
    weights.start_new_tokens(first_new_token, recipe.model.vocabulary, saved_words.unknown());
    saved.model.vocabulary = recipe.model.vocabulary;
  }
  const auto replaced = is_encoder(saved.objective) ? replaced_part(saved.model.head, recipe.model.head) : std::nullopt;
  if (replaced) {
    note(concat("starting a new ", *replaced == "head." ? "head" : "output layer", " for ",
                recipe.model.head.labels.size(), " labels"));
    saved.model.head = recipe.model.head;
  }
  Names unmatched;
  try {
    unmatched = read_weights(Access::state(start), weights,
                             {.all = !is_sibling(saved, recipe),
                              .model = "is to be trained",
                              .stored_name = stored_name,
                              .replaced = replaced});
  } catch (const Error& error) {
    if (stacks == stacks_in_words(saved.model)) throw;
    fail(error.what(), ". The saved stacks are ", stacks_in_words(saved.model), ", and the run's are ", stacks,
         ". For a graft, stack and decoder_stack must each hold their saved list in its order");
  }
  for_each_change(saved.model, without_new_grafts(recipe.model, saved.model),
                  [&](const std::string& key, const std::string& change) {
                    if (!key.ends_with("dropout")) note(change + ", which the saved weights were not trained for");
                  });
  if (!unmatched.empty()) {
    require(!recipe.freeze, "setting freeze trains the grafts alone, but ", name.string(),
            " and this model also differ in ", unmatched.front());
    note(concat("starting from the tensors shared with ", name.string(), "; ", unmatched.size(), " are not, such as ",
                unmatched.front()));
  }
  if (std::ranges::any_of(Access::state(start).parameters(), [&](const auto& p) { return !stored_name(p.name); })) {
    note(concat("the stacks are now ", stacks, ", where + marks a graft, which starts as the identity"));
  }
}

/// A classifier's head goes on learning too.
inline void freeze_all_but_grafts(TokenModel& model) {
  const auto parameters = model.parameters();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i].name;
    if (!in_grafted_sublayer(name, model.config()) && !name.starts_with("head.")) model.set_frozen(i, true);
  }
  require(!std::ranges::all_of(model.parameters(), &TokenModel::ParameterInfo::frozen),
          "setting freeze leaves nothing to train, as no sublayer is grafted onto ", stacks_in_words(model.config()),
          ". Give a stack with more sublayers than the init has, such as dman,san,ffn");
}

}  // namespace maskattn::detail
