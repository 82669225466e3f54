// A whole training run on raw text: vocabulary, model, checkpoints and log.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pipeline/progress.hpp"
#include "maskattn/pipeline/run_folder.hpp"
#include "maskattn/pipeline/starting_point.hpp"
#include "maskattn/pipeline/state_file.hpp"
#include "maskattn/pipeline/training_text.hpp"
#include "maskattn/tokenizers/subword_dropout.hpp"

namespace maskattn {

struct TrainingRun {
  Recipe recipe{};
  ParallelText training{};
  ParallelText validation{};     ///< Optional.
  std::filesystem::path out{};   ///< The model's folder. Without one, nothing is saved.
  bool resume = false;           ///< Go on from the last checkpoint in `out`. `saved_recipe` gives its settings.
  std::filesystem::path init{};  ///< A saved or pretrained model to start from. Sublayers that it lacks are grafted.

  // Of several ranks, only the first calls these two.
  std::function<void(const std::string&)> on_note = [](const std::string& /*fact or warning*/) {};
  std::function<void(const Progress&)> on_step = [](const Progress& /*progress*/) {};

  CorpusFiles training_files{};    ///< In place of `training`, for a corpus of any size.
  CorpusFiles validation_files{};  ///< In place of `validation`.
  std::filesystem::path cache{};   ///< Where the files' tokens are kept. By default the folder `cache` in `out`.
  bool overwrite = false;          ///< Replace a model in `out`, at the first checkpoint.
  Ranks* ranks = nullptr;          ///< The processes that all make this run. They must share `out` and `cache`.

  /// Asked once all is prepared, and then after each step. If any rank says so there, the run saves and returns.
  std::function<bool()> should_stop = [] { return false; };
};

namespace detail {

inline void apply_config(Recipe& recipe, const Json& json, const std::filesystem::path& file) {
  if (json.contains("kind")) recipe.objective = ModelFolder::kind_of(json, file);
  read_settings(recipe, ModelFolder::without_header(json), file.string());
}

/// A resumed run may change how it trains, with a note, but not what its weights mean.
inline void check_changes(const std::filesystem::path& folder, const Recipe& recipe, const Warn& note) {
  Json of_model = settings_to_json(recipe.model);
  of_model["objective"] = of_model["tree_neighbours"] = nullptr;
  for_each_change(saved_recipe(folder), recipe, [&](const std::string& key, const std::string& change) {
    require(!of_model.contains(key) || key.ends_with("dropout"), folder.string(), ": cannot resume if ", change);
    note(change);
  });
}

/// The run's recipe for a model of this kind. The default objective gives way to the model's.
inline Recipe recipe_for(Objective objective, Recipe recipe) {
  require(recipe.objective == objective || recipe.objective == Objective::autoregressive, "the recipe is for ",
          in_words(recipe.objective), ", but the model type is ", in_words(objective));
  recipe.set_objective(objective);
  recipe.check();
  return recipe;
}

/// One rank's part in a run. Rank 0 alone reads the text and writes to the folder.
template <class Model>
class Run {
  using B = typename Model::backend_type;
  static constexpr Objective objective = objective_of<Model>;

 public:
  Run(const TrainingRun& run, const SublayerRegistry<B>& known)
      : run_(run),
        leads_(place_of(run.ranks).rank == 0),
        note_(leads_ ? run.on_note : [](const std::string& /*note*/) {}),
        recipe_(recipe_for(objective, run.recipe)),
        folder_(leads_ ? run.out : std::filesystem::path(), existing()),
        translator_(prepare(known)) {}

  Translator<Model> train() && {
    const auto& parameters = translator_.model.parameters();
    if (run_.ranks != nullptr) require_same_recipe(*run_.ranks);
    if (recipe_.freeze) freeze_all_but_grafts(translator_.model);
    const std::vector<Example> validation = validation_.examples.unpacked();
    Trainer trainer(translator_.model, training_.examples, recipe_.training, validation, run_.ranks);
    if (recipe_.subword_dropout > 0) trainer.set_augmentation(subword_dropout());
    const StateBasis basis = state_basis(trainer, recipe_.training, training_.fingerprint, validation_.fingerprint);
    if (run_.resume && !load_training_state(ModelFolder(run_.out).training_state(), parameters, trainer, basis)) {
      note_("the weights kept so far were chosen under other settings or validation data, so the choice starts again");
    }
    ProgressLog log(folder_.log(), trainer, recipe_.log_every);
    if (!folder_.replaces_model()) log.open();
    bool stopped = asked_to_stop();
    describe(trainer);

    // The weights that made a step fail may be ruined, so a save that is due waits for a step that works.
    for (bool due = false; !stopped && !trainer.done();) {
      const StepReport step = trainer.step();
      if (step.skipped())
        note_(concat("step ", step.step, ": the loss or its gradient is not finite, so it is skipped"));
      stopped = !step.skipped() && !trainer.done() && asked_to_stop();
      due = due || step.checkpoint || stopped;
      const Progress progress = log.add(step, stopped);
      if ((!step.skipped() || trainer.done()) && std::exchange(due, false)) {
        if (!step.validation_loss) try_weights(step.step);
        save(trainer, basis);
        log.open();
      }
      if (leads_) run_.on_step(progress);
    }
    if (trainer.done()) trainer.run();  // which leaves the chosen weights in the model
    unfreeze(parameters);
    return std::move(translator_);
  }

 private:
  Existing existing() const {
    require(!run_.resume || !run_.overwrite, "a run cannot both resume and overwrite");
    if (!leads_ || run_.overwrite) return Existing::overwrite;
    return run_.resume ? Existing::resume : Existing::refuse;
  }

  Translator<Model> prepare(const SublayerRegistry<B>& known) {
    const auto cache = run_.cache.empty() && !run_.out.empty() ? ModelFolder(run_.out).cache() : run_.cache;
    TrainingText training(run_.training, run_.training_files, cache, note_);
    TrainingText validation(run_.validation, run_.validation_files, cache, note_);
    const auto share = [&] {
      if (run_.ranks == nullptr) return;
      training.share(*run_.ranks);
      validation.share(*run_.ranks);
    };
    if (!leads_) share();
    if (leads_) training.drain_pipes();  // first, as one program may fill all the pipes in turn
    validation.survey();                 // so that its faults do not wait for a large corpus

    Translator<Model> start = starting_point(training, known);
    if (is_for_trees(start.vocabulary)) check_for_parser(recipe_.search);
    const ForEach on_backend = [](Index count, const FunctionRef<void(Index)>& job) { B::for_each(count, job); };
    training_ = training.examples(start.vocabulary, recipe_, on_backend);
    if (validation.given()) validation_ = validation.examples(start.vocabulary, recipe_, on_backend);
    if (leads_) share();
    return start;
  }

  /// The model and vocabulary that the run begins with. It puts what they turn out to be in the recipe.
  Translator<Model> starting_point(TrainingText& text, const SublayerRegistry<B>& known) {
    const std::filesystem::path& name = run_.resume ? run_.out : run_.init;
    require(!name.empty() || !recipe_.freeze, "setting freeze needs an init, a trained model to graft onto");
    if (name.empty()) return new_translator<Model>(recipe_, text.vocabulary(recipe_), known);

    const SavedModel from(name);
    from.check_size();
    fit_to_saved<Model>(recipe_, recipe_of(from), name);
    Translator<Model> start = new_translator<Model>(recipe_, from.vocabulary(), known);
    if (run_.resume) check_changes(run_.out, recipe_, note_);
    folder_.check_room_for(start.vocabulary);
    take_weights(start, recipe_, from, name, note_);
    return start;
  }

  /// No side outgrows the model's positions. A language model's source is the one token before its block.
  SubwordDropout subword_dropout() const {
    const TextCodec codec(translator_.vocabulary, recipe_.text, recipe_.model, objective);
    SubwordDropout::Limits limits{codec.longest_source(), codec.max_positions() - 1};
    if (objective == Objective::lm) {
      limits = {0,
                recipe_.model.positions == Positions::none ? std::numeric_limits<Index>::max() : codec.max_positions()};
      if (codec.context() >= limits.target) {
        note_(concat("setting subword_dropout has no room in blocks of ", codec.context(),
                     " tokens. Lower context, or raise max_positions"));
      }
    }
    return {translator_.vocabulary, recipe_.subword_dropout, limits};
  }

  /// The trainer compares only its own settings, but those of the model and the text matter as much.
  void require_same_recipe(Ranks& ranks) const {
    const Json own = settings_to_json(recipe_);
    std::string first = own.dump();
    ranks.broadcast(first);
    const Json others = Json::parse(first);
    for (const auto& item : own.items()) {
      const Json expected = others.value(item.key(), Json());
      require(item.value() == expected, "rank ", ranks.place().rank, " has ", item.key(), '=', shown(item.value()),
              ", but rank 0 has ", shown(expected));
    }
  }

  void describe(const Trainer<Model>& trainer) const {
    const PackedExamples& examples = training_.examples;
    const auto& parameters = translator_.model.parameters();
    const int ranks = place_of(run_.ranks).count;
    note_(concat(examples.size(), objective == Objective::lm ? " blocks" : " pairs", ", a vocabulary of ",
                 recipe_.model.vocabulary, ", ", count_weights(parameters), " parameters, ",
                 recipe_.freeze ? concat(count_weights(not_frozen(parameters)), " of them not frozen, ") : "",
                 trainer.total_steps(), " steps", ranks > 1 ? concat(" on ", ranks, " ranks") : ""));
    if (run_.resume) {
      note_(concat("resuming after step ", trainer.steps_done(), trainer.done() ? ", which leaves nothing to do" : ""));
    }
    if (trainer.total_steps() <= recipe_.training.warmup) {
      note_(concat("the run ends within its warmup of ", recipe_.training.warmup,
                   " steps, so it will learn little. Shorten that, or train for longer"));
    }
    const ModelConfig& model = recipe_.model;
    if (recipe_.training.consistency > 0 &&
        std::max({model.dropout, model.attention_dropout, model.inner_dropout}) == 0) {
      note_("setting consistency doubles the work, but without dropout both passes are the same");
    }
    const Index least = recipe_.search.min_length;
    Index too_short = 0;
    for (Index i = 0; i < examples.size(); ++i) too_short += examples.target_size(i) < least ? 1 : 0;
    if (objective != Objective::lm && 2 * too_short > examples.size()) {
      note_(concat("setting min_length is ", least, ", so outputs will be longer than most targets are"));
    }
  }

  bool asked_to_stop() const { return summed(run_.ranks, run_.should_stop() ? 1 : 0) > 0; }

  /// The last update may have ruined them, which without validation only the next step would show.
  void try_weights(Index step) const {
    std::vector<Example> some(std::min<Index>(8, training_.examples.size()));
    for (Index i = 0; i < std::ssize(some); ++i) training_.examples.read(i, some[i]);
    require(std::isfinite(evaluate(translator_.model, some, run_.ranks)),
            "training diverged: the loss is not finite after step ", step, against_divergence);
  }

  /// No rank goes on, or ends, before the files are safe.
  void save(Trainer<Model>& trainer, const StateBasis& basis) const {
    if (const FolderWriter* writer = folder_.writer()) {
      const auto& parameters = translator_.model.parameters();
      writer->replace([&](const std::filesystem::path& path) {
        const ModelFolder staged(path);
        staged.write<B>({objective, settings_to_json(recipe_)}, translator_.vocabulary, parameters,
                        trainer.chosen_weights());
        save_training_state(staged.training_state(), parameters, trainer, basis);
      });
    }
    summed(run_.ranks, 0);
  }

  const TrainingRun& run_;
  bool leads_;
  Warn note_;
  Recipe recipe_;
  RunFolder folder_;
  EncodedCorpus training_;
  EncodedCorpus validation_;
  Translator<Model> translator_;
};

}  // namespace detail

/// Applies a JSON object of settings, such as a saved model's config.json.
inline void read_recipe(Recipe& recipe, const std::filesystem::path& file) {
  detail::apply_config(recipe, detail::read_json_object(file), file);
}

/// Trains a `Seq2Seq`, a `Cmlm` or a `LanguageModel` on raw text. At each checkpoint `out` gets the weights that `keep`
/// would choose, and the state to resume from.
template <class Model = AnySeq2Seq<>>
Translator<Model> train_translator(
    const TrainingRun& run, const SublayerRegistry<typename Model::backend_type>& known = Model::default_sublayers()) {
  return detail::Run<Model>(run, known).train();
}

}  // namespace maskattn
