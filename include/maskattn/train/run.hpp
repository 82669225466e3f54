// A whole training run on raw text: vocabulary, model, checkpoints and log.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/train/progress.hpp"
#include "maskattn/train/starting_point.hpp"
#include "maskattn/train/state_file.hpp"

namespace maskattn {

struct TrainingRun {
  Recipe recipe{};
  ParallelText training{};
  ParallelText validation{};     ///< Optional.
  std::filesystem::path out{};   ///< The model's folder. Without one, nothing is saved.
  bool resume = false;           ///< Go on from the last checkpoint in `out`. `saved_recipe` gives its settings.
  std::filesystem::path init{};  ///< A saved or pretrained model to start from. Sublayers that it lacks are grafted.

  std::function<void(const std::string&)> on_note = [](const std::string& /*fact or warning*/) {};
  std::function<void(const Progress&)> on_step = [](const Progress& /*progress*/) {};
};

/// Applies a JSON object of settings, such as a saved model's config.json.
inline void read_recipe(Recipe& recipe, const std::filesystem::path& file) {
  const Json json = detail::read_json_object(file);
  if (json.contains("kind")) recipe.objective = detail::ModelFolder::kind_of(json, file);
  read_settings(recipe, detail::ModelFolder::without_header(json), file.string());
}

namespace detail {

inline bool folder_has(const TrainingRun& run, const std::filesystem::path& file) {
  std::error_code ignored;
  return !run.out.empty() && std::filesystem::exists(file, ignored);
}

inline void require_absent(const TrainingRun& run, const std::filesystem::path& file) {
  require(!folder_has(run, file), file.string(), ": would be overwritten. Choose another folder");
}

inline void check_folder(const TrainingRun& run) {
  const ModelFolder folder(run.out);
  const auto has = [&](const std::filesystem::path& file) { return folder_has(run, file); };
  if (run.resume) {
    require(has(folder.training_state()), run.out.string(), ": there is no checkpoint to resume from",
            has(folder.weights()) ? ". Its model can be the init of a new run in another folder" : "");
    return;
  }
  require(!has(folder.training_state()), run.out.string(),
          ": holds a model already. Resume that run, or choose another folder");
  for (const std::filesystem::path& file : {folder.weights(), folder.config(), folder.vocabulary()})
    require_absent(run, file);
}

/// A resumed run may change how it trains, with a note, but not what its weights mean.
inline void check_changes(const TrainingRun& run, const Recipe& recipe) {
  Json of_model = settings_to_json(recipe.model);
  of_model["objective"] = of_model["tree_neighbours"] = nullptr;
  for_each_change(saved_recipe(run.out), recipe, [&](const std::string& key, const std::string& change) {
    require(!of_model.contains(key) || key.ends_with("dropout"), run.out.string(), ": cannot resume if ", change);
    run.on_note(change);
  });
}

/// The model and vocabulary that a run begins with. It puts what they turn out to be in the recipe.
template <class Model>
Translator<Model> starting_point(const TrainingRun& run, Recipe& recipe,
                                 const SublayerRegistry<typename Model::backend_type>& known) {
  const std::filesystem::path& name = run.resume ? run.out : run.init;
  require(!name.empty() || !recipe.freeze, "setting freeze needs an init, a trained model to graft onto");
  if (name.empty()) return new_translator<Model>(recipe, learn_vocabulary(run.training, recipe), known);

  const SavedModel from(name);
  fit_to_saved<Model>(recipe, recipe_of(from), name);
  Translator<Model> start = new_translator<Model>(recipe, from.vocabulary(), known);
  if (run.resume) check_changes(run, recipe);
  for (const auto& file : start.vocabulary.files()) {
    if (!run.resume) require_absent(run, run.out / file.first);
  }
  if (start.vocabulary.family() && !run.out.empty()) require_no_other_tokenizer(run.out, start.vocabulary.files());
  take_weights(start, recipe, from, name, run.on_note);
  return start;
}

/// The run's recipe for a model of this kind. The default objective gives way to the model's.
inline Recipe recipe_for(Objective objective, Recipe recipe) {
  require(recipe.objective == objective || recipe.objective == Objective::autoregressive, "the recipe is for ",
          in_words(recipe.objective), ", but the model type is ", in_words(objective));
  recipe.set_objective(objective);
  recipe.check();
  return recipe;
}

}  // namespace detail

/// Trains a `Seq2Seq`, a `Cmlm` or a `LanguageModel` on raw text. At each checkpoint `out` gets the weights that `keep`
/// would choose, and the state to resume from.
template <class Model = AnySeq2Seq<>>
Translator<Model> train_translator(
    const TrainingRun& run, const SublayerRegistry<typename Model::backend_type>& known = Model::default_sublayers()) {
  constexpr Objective objective = detail::objective_of<Model>;
  Recipe recipe = detail::recipe_for(objective, run.recipe);
  detail::check_folder(run);
  Translator<Model> translator = detail::starting_point<Model>(run, recipe, known);
  if (detail::is_for_trees(translator.vocabulary)) detail::check_for_parser(recipe.search);
  const auto& parameters = translator.model.parameters();
  const auto learned = recipe.freeze ? detail::freeze_all_but_grafts(translator.model) : parameters;

  const auto encode = [&](const ParallelText& text) {
    const detail::TextCodec codec(translator.vocabulary, recipe.text, recipe.model, objective);
    if (objective == Objective::lm) return detail::encode_text(text, codec, run.on_note);
    return detail::encode_pairs(text, codec, detail::Purpose::training, run.on_note);
  };
  const bool validates = !run.validation.sources.empty() || !run.validation.source_name.empty();
  const std::vector<Example> training = encode(run.training);
  const std::vector<Example> validation = validates ? encode(run.validation) : std::vector<Example>();

  Trainer trainer(translator.model, training, recipe.training, validation);
  const detail::StateBasis basis = detail::state_basis(trainer, recipe.training, training, validation);
  const detail::ModelFolder folder(run.out);
  if (run.resume && !detail::load_training_state(folder.training_state(), parameters, trainer, basis)) {
    run.on_note(
        "the weights kept so far were chosen under other settings or validation data, so the choice starts again");
  }
  if (!run.out.empty()) folder.create();
  detail::ProgressLog log(run.out.empty() ? run.out : folder.log(), trainer, recipe.log_every);
  run.on_note(detail::concat(training.size(), objective == Objective::lm ? " blocks" : " pairs", ", a vocabulary of ",
                             recipe.model.vocabulary, ", ", count_weights(parameters), " parameters, ",
                             recipe.freeze ? detail::concat(count_weights(learned), " of them not frozen, ") : "",
                             trainer.total_steps(), " steps"));
  if (run.resume)
    run.on_note(detail::concat("resuming after step ", trainer.steps_done(),
                               trainer.done() ? ", which leaves nothing to do" : ""));
  if (trainer.total_steps() <= recipe.training.warmup) {
    run.on_note(detail::concat("the run ends within its warmup of ", recipe.training.warmup,
                               " steps, so it will learn little. Shorten that, or train for longer"));
  }

  const Index least = recipe.search.min_length;
  const auto too_short = [&](const Example& example) { return std::ssize(example.target) < least; };
  if (objective != Objective::lm && 2 * std::ranges::count_if(training, too_short) > std::ssize(training)) {
    run.on_note(detail::concat("setting min_length is ", least, ", so outputs will be longer than most targets are"));
  }

  trainer.run([&](const StepReport& step) {
    if (step.checkpoint && !run.out.empty()) {
      folder.write<typename Model::backend_type>({objective, settings_to_json(recipe)}, translator.vocabulary,
                                                 parameters, trainer.chosen_weights());
      detail::save_training_state(folder.training_state(), parameters, trainer, basis);
    }
    run.on_step(log.add(step));
  });
  unfreeze(parameters);
  return translator;
}

}  // namespace maskattn
