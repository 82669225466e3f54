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
  std::error_code ignored;
  const bool has_state = !run.out.empty() && std::filesystem::exists(folder.training_state(), ignored);
  const bool has_model = !run.out.empty() && std::filesystem::exists(folder.weights(), ignored);
  require(!run.resume || has_state, run.out.string(), ": there is no checkpoint to resume from");
  require(run.resume || !(has_state || has_model), run.out.string(),
          ": holds a model already. Resume that run, choose another folder, or remove this one");
}

/// The model and vocabulary that a run begins with.
template <class Model>
Translator<Model> starting_point(const TrainingRun& run, const SublayerRegistry<typename Model::backend>& known) {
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
    const TrainingRun& run, const SublayerRegistry<typename Model::backend>& known = Model::default_sublayers()) {
  run.recipe.check();
  detail::check_folder(run);
  Translator<Model> translator = detail::starting_point<Model>(run, known);
  const auto& parameters = translator.model.parameters();
  Recipe recipe = run.recipe;
  recipe.model = translator.model.config();

  const auto encode = [&](const ParallelText& text) {
    return detail::encode_corpus(text, translator.vocabulary, recipe.model.max_positions, run.on_note);
  };
  const bool validates = !run.validation.sources.empty() || !run.validation.source_name.empty();
  const std::vector<Example> training = encode(run.training);
  const std::vector<Example> validation = validates ? encode(run.validation) : std::vector<Example>();
  const std::string data = detail::fingerprint(training);

  Trainer trainer(translator.model, training, recipe.training, validation);
  const detail::ModelFolder folder(run.out);
  if (run.resume) detail::load_training_state(folder.training_state(), parameters, trainer.state(), data);
  if (!run.out.empty()) folder.create();
  detail::ProgressLog log(run.out.empty() ? run.out : folder.log(), trainer.total_steps(), trainer.steps_per_epoch(),
                          recipe.log_every);
  run.on_note(detail::concat(training.size(), " pairs, a vocabulary of ", recipe.model.vocabulary, ", ",
                             count_weights(parameters), " parameters, ", trainer.total_steps(), " steps"));
  if (run.resume) run.on_note(detail::concat("resuming after step ", trainer.state().step));

  trainer.run([&](const StepReport& step) {
    if (step.checkpoint && !run.out.empty()) {
      folder.write<typename Model::backend>(settings_to_json(recipe), translator.vocabulary, parameters,
                                            trainer.chosen_weights());
      detail::save_training_state(folder.training_state(), parameters, trainer.state(), data);
    }
    run.on_step(log.add(step));
  });
  return translator;
}

}  // namespace maskattn
