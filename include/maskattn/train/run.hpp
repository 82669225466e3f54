// A whole training run on raw text: vocabulary, model, checkpoints and log.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/io/translator.hpp"
#include "maskattn/train/corpus.hpp"
#include "maskattn/train/progress.hpp"
#include "maskattn/train/recipe.hpp"
#include "maskattn/train/state_file.hpp"

namespace maskattn {

struct TrainingRun {
  Recipe recipe{};
  ParallelText training{};
  ParallelText validation{};     ///< Optional.
  std::filesystem::path out{};   ///< The model's folder. Without one, nothing is saved.
  bool resume = false;           ///< Go on from the last checkpoint in `out`. `saved_recipe` gives its settings.
  std::filesystem::path init{};  ///< A saved model whose weights and vocabulary to start from.

  std::function<void(const std::string&)> on_note = [](const std::string& /*fact or warning*/) {};
  std::function<void(const Progress&)> on_step = [](const Progress& /*progress*/) {};
};

/// The settings that a saved model was trained with.
inline Recipe saved_recipe(const std::filesystem::path& model) {
  const detail::ModelFolder folder(model);
  Recipe recipe;
  read_known_settings(recipe, folder.read_settings(), folder.config().string());
  return recipe;
}

/// Applies a JSON object of settings, such as a saved model's config.json.
inline void read_recipe(Recipe& recipe, const std::filesystem::path& file) {
  read_settings(recipe, detail::ModelFolder::without_header(detail::read_json_object(file)), file.string());
}

namespace detail {

inline void check_folder(const TrainingRun& run) {
  const ModelFolder folder(run.out);
  const auto has = [&](const std::filesystem::path& file) {
    std::error_code ignored;
    return !run.out.empty() && std::filesystem::exists(file, ignored);
  };
  if (run.resume) {
    require(has(folder.training_state()), run.out.string(), ": there is no checkpoint to resume from",
            has(folder.weights()) ? ". Its model can be the init of a new run in another folder" : "");
    return;
  }
  require(!has(folder.training_state()), run.out.string(),
          ": holds a model already. Resume that run, or choose another folder");
  for (const std::filesystem::path& file : {folder.weights(), folder.config(), folder.vocabulary()}) {
    require(!has(file), file.string(), ": would be overwritten. Choose another folder");
  }
}

/// A resumed run may change how it trains, with a note, but not what its weights mean.
inline void check_changes(const TrainingRun& run, const Recipe& recipe) {
  const Json before = settings_to_json(saved_recipe(run.out));
  const Json now = settings_to_json(recipe);
  const Json of_model = settings_to_json(recipe.model);
  for (const auto& item : now.items()) {
    const std::string& key = item.key();
    if (before.at(key) == item.value()) continue;
    const std::string change = concat("setting ", key, " changes from ", before.at(key), " to ", item.value());
    require(!of_model.contains(key) || key.ends_with("dropout"), run.out.string(), ": cannot resume if ", change);
    run.on_note(change);
  }
}

/// The model and vocabulary that a run begins with.
template <class Model>
Translator<Model> starting_point(const TrainingRun& run, const SublayerRegistry<typename Model::backend_type>& known) {
  const Recipe& recipe = run.recipe;
  const ModelFolder from(run.resume ? run.out : run.init);
  const bool fresh = from.path().empty();
  const VocabularyOptions options{static_cast<int>(recipe.model.vocabulary),
                                  std::string(names(recipe.subwords).at(static_cast<std::size_t>(recipe.subwords)))};
  if (!fresh) from.read_settings();  // which checks that it is a model, and its version
  Vocabulary vocabulary = fresh ? Vocabulary::train(run.training, options) : Vocabulary::load(from.vocabulary());
  ModelConfig config = recipe.model;
  config.vocabulary = vocabulary.size();
  Translator<Model> start{Model(config, Rng(recipe.training.seed), known), std::move(vocabulary), recipe.search};
  if (!fresh) from.read_weights(start.model.parameters(), start.vocabulary);
  return start;
}

}  // namespace detail

/// Trains on raw text. At each checkpoint `out` gets the weights that `keep` would choose, and the state to resume
/// from.
template <class Model = AnySeq2Seq<>>
Translator<Model> train_translator(
    const TrainingRun& run, const SublayerRegistry<typename Model::backend_type>& known = Model::default_sublayers()) {
  run.recipe.check();
  detail::check_folder(run);
  Translator<Model> translator = detail::starting_point<Model>(run, known);
  const auto& parameters = translator.model.parameters();
  Recipe recipe = run.recipe;
  recipe.model = translator.model.config();
  if (run.resume) detail::check_changes(run, recipe);

  const auto encode = [&](const ParallelText& text) {
    return detail::encode_corpus(text, translator.vocabulary, recipe.model.max_positions, run.on_note);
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
  run.on_note(detail::concat(training.size(), " pairs, a vocabulary of ", recipe.model.vocabulary, ", ",
                             count_weights(parameters), " parameters, ", trainer.total_steps(), " steps"));
  if (run.resume)
    run.on_note(detail::concat("resuming after step ", trainer.steps_done(),
                               trainer.done() ? ", which leaves nothing to do" : ""));
  if (trainer.total_steps() <= recipe.training.warmup) {
    run.on_note(detail::concat("the run ends within its warmup of ", recipe.training.warmup,
                               " steps, so it will learn little. Shorten that, or train for longer"));
  }

  trainer.run([&](const StepReport& step) {
    if (step.checkpoint && !run.out.empty()) {
      folder.write<typename Model::backend_type>(settings_to_json(recipe), translator.vocabulary, parameters,
                                                 trainer.chosen_weights());
      detail::save_training_state(folder.training_state(), parameters, trainer, basis);
    }
    run.on_step(log.add(step));
  });
  return translator;
}

}  // namespace maskattn
