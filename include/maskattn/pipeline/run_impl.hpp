// The definitions of run.hpp: from text to examples, a model, steps and checkpoints.
#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pipeline/fitting.hpp"
#include "maskattn/pipeline/progress_log.hpp"
#include "maskattn/pipeline/run.hpp"
#include "maskattn/pipeline/run_folder.hpp"
#include "maskattn/pipeline/starting_point.hpp"
#include "maskattn/pipeline/training_text.hpp"
#include "maskattn/pipeline/validation_score.hpp"
#include "maskattn/tokenizers/subword_dropout.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn {
namespace detail {

inline constexpr const char* best_selection = "best on ";

/// For `StateBasis::selection`. `validation` is the fingerprint of that data, or empty.
inline std::string selection_of(const AnyTrainer& trainer, const TrainConfig& config, const std::string& validation) {
  const Keep keep = config.keep_for(!validation.empty());
  if (keep == Keep::last) return "last";
  if (keep == Keep::best) return best_selection + validation;
  return concat("average of ", config.average_last, " every ", trainer.checkpoint_period(), " up to ",
                trainer.total_steps());
}

/// One rank's part in a run. Rank 0 alone reads the text and writes to the folder.
class Training {
 public:
  Training(const TrainingRun& run, const ProgramDevice& device)
      : run_(run),
        leads_(place_of(run.ranks).rank == 0),
        note_(leads_ ? run.on_note : [](const std::string& /*note*/) {}),
        recipe_(recipe_for(device.only.value_or(run.recipe.objective), run.recipe)),
        folder_(leads_ ? run.out : std::filesystem::path(), existing()),
        pending_(run.resume ? PendingRun::read(run.out) : std::nullopt),
        continues_(run.resume && !pending_ && ModelFolder(run.out).has_checkpoint()),
        init_(pending_ && run.init.empty() ? pending_->init : run.init),
        result_(prepare(device)) {}

  AnyModel train() && {
    if (run_.ranks != nullptr) require_same_recipe(*run_.ranks);
    if (recipe_.freeze) freeze_all_but_grafts(model());
    Augmentation augment;
    if (recipe_.subword_dropout > 0) augment = subword_dropout();
    const auto trainer =
        model().trainer(training_.examples, recipe_.training, validation_.examples.unpacked(), run_.ranks, augment);
    const StateBasis basis{training_.fingerprint, selection_of(*trainer, recipe_.training, validation_.fingerprint),
                           provenance_of(recipe_.model, result_.vocabulary)};
    if (continues_) restore(*trainer, basis);
    folder_.confirm();
    take_steps(*trainer, basis);
    if (trainer->done()) trainer->run();  // which leaves the chosen weights in the model
    for (std::size_t i = 0, count = model().parameters().size(); i < count; ++i) model().set_frozen(i, false);
    return std::move(result_);
  }

 private:
  TokenModel& model() const { return Access::state(result_); }

  /// The state has all the weights, so it can also replace a damaged model.
  void restore(AnyTrainer& trainer, const StateBasis& basis) const {
    const ModelFolder saved(run_.out);
    if (!trainer.load_state(saved.training_state(), basis)) {
      note_("the weights kept so far were chosen under other settings or validation data, so the choice starts again");
    }
    if (summed(run_.ranks, folder_.weights_are_whole() ? 0 : 1) == 0) return;
    save(trainer, basis);
    note_(saved.weights().string() + ": was damaged or missing, and has been written again from the training state");
  }

  void take_steps(AnyTrainer& trainer, const StateBasis& basis) const {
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
      const bool scores = score_ && step.validation_loss;
      const Progress progress =
          scores ? log.add(step, stopped, score_->of(result_), score_->name()) : log.add(step, stopped);
      if ((!step.skipped() || trainer.done()) && std::exchange(due, false)) {
        if (!step.validation_loss) try_weights(step.step);
        save(trainer, basis);
        log.open();
      }
      if (leads_) run_.on_step(progress);
      if (trainer.done() && step.validation_loss.value_or(0) > trainer.best_loss()) {
        note_(concat("keeping the weights of an earlier checkpoint, whose validation loss of ", std::fixed,
                     std::setprecision(3), trainer.best_loss(), " is the lowest"));
      }
    }
  }

  Existing existing() const {
    require(!run_.resume || !run_.overwrite, "a run cannot both resume and overwrite");
    if (!leads_ || run_.overwrite) return Existing::overwrite;
    return run_.resume ? Existing::resume : Existing::refuse;
  }

  /// Records what is asked of a run that begins at step 1.
  void begin() {
    if (pending_) check_changes(run_.out, pending_->recipe, recipe_, note_);
    if (run_.resume) note_(run_.out.string() + ": the last run has no checkpoint, so it starts again");
    if (run_.resume && folder_.replaces_model()) {
      note_(concat("its first checkpoint will replace the model there. To go on with that model instead, remove ",
                   ModelFolder(run_.out).pending_run().string()));
    }
    const bool tree_targets = run_.training_files.formats.tree_targets || !run_.training.target_trees.trees.empty();
    folder_.record({recipe_, init_, tree_targets});
  }

  AnyModel prepare(const ProgramDevice& device) {
    if (!continues_) begin();
    const auto cache = run_.cache.empty() && !run_.out.empty() ? ModelFolder(run_.out).cache() : run_.cache;
    const auto to_read = [&](CorpusFiles files) {
      files.layout.labelled = is_encoder(recipe_.objective);
      return files;
    };
    TrainingText training(run_.training, to_read(run_.training_files), cache, note_);
    TrainingText validation(run_.validation, to_read(run_.validation_files), cache, note_);
    const auto share = [&] {
      if (run_.ranks == nullptr) return;
      training.share(*run_.ranks);
      validation.share(*run_.ranks);
    };
    if (!leads_) share();
    if (leads_) training.drain_pipes();  // first, as one program may fill all the pipes in turn
    validation.survey();                 // so that its faults do not wait for a large corpus
    training.compare_with(validation);

    AnyModel start = continues_ ? resumed_model(validation.given(), device) : first_model(training, device);
    if (is_for_trees(start.vocabulary)) check_for_parser(recipe_.search);
    const TextCodec codec = codec_of(Access::state(start), start.vocabulary, recipe_.text);
    const ForEach on_backend = Access::state(start).for_each();
    training_ = training.examples(codec, recipe_, on_backend, continues_ ? 1 : recipe_.max_left_out);
    if (validation.given()) validation_ = validation.examples(codec, recipe_, on_backend);
    if (recipe_.valid_metric != ValidationMetric::none) {
      require(validation.given() && !codec.parses(),
              "setting valid_metric needs validation data whose targets are text");
      if (leads_) score_.emplace(recipe_.valid_metric, validation.whole());
    } else if (recipe_.objective == Objective::classifier && validation.given() && leads_) {
      score_.emplace(ValidationMetric::accuracy, validation.whole());
    }
    settle_split(recipe_, training.facts(), was_translator_, note_);
    if (has_two_sides(recipe_.objective)) fit_lengths(recipe_.search, inherited_searches_, training_.examples, note_);
    start.search = recipe_.search;
    start.text = recipe_.text;
    update_tuned_task(start.tasks, recipe_);
    if (leads_) share();
    return start;
  }

  // These two give the model and the vocabulary to begin with, and put what they turn out to be in the recipe.

  AnyModel first_model(TrainingText& text, const ProgramDevice& device) {
    require(!init_.empty() || !recipe_.freeze, "setting freeze needs an init, a trained model to graft onto");
    const bool learns_labels = is_encoder(recipe_.objective);
    if (init_.empty()) {
      if (learns_labels) fit_head(recipe_, text.labels(recipe_.objective), std::nullopt);
      return new_model(recipe_, text.vocabulary(recipe_), device);
    }
    const SavedModel from(init_);
    if (learns_labels) {
      require_can_start(from.kind(), recipe_.objective, init_);
      fit_head(recipe_, text.labels(recipe_.objective), tuning_recipe(from));
    }
    from.check_size();
    const Vocabulary before = from.vocabulary();
    // Frozen embeddings could not learn a new token.
    const bool may_grow = before.family() && !recipe_.freeze && !learns_labels;
    const Vocabulary words = may_grow ? before.with_characters(text.characters(recipe_.text.source_prefix)) : before;
    const int added = words.used() - before.used();
    if (added > 0)
      note_(concat("adding ", added, added == 1 ? " character" : " characters", " that the vocabulary lacks"));
    AnyModel start = model_like(from, words, init_, device);
    take_weights(start, recipe_, from, init_, note_, added > 0 ? before.used() : -1);
    const Recipe saved = recipe_of(from);
    was_translator_ = saved.text.split == Split::sentences;
    inherited_searches_ = {saved.search};
    for (const auto& [name, settings] : from.tasks()) {
      read_known_settings(inherited_searches_.emplace_back(saved.search), parse_json(settings, name), name);
    }
    return start;
  }

  /// Its weights come later, with the state.
  AnyModel resumed_model(bool has_validation, const ProgramDevice& device) {
    const SavedModel from(run_.out);
    const auto file = std::make_shared<const TensorFile>(ModelFolder(run_.out).training_state());
    const WeightFiles state(file);
    from.check_size(state);
    recipe_.model.head = from.model_config().head;  // which the data settled when the run began
    AnyModel start = model_like(from, from.vocabulary(), run_.out, device);
    const Names edits = from.check_provenance(state, start.vocabulary);
    if (!edits.empty()) fail(edits.front(), ", so the run cannot resume");
    const Recipe saved = recipe_of(from);
    if (recipe_.text.split == Split::automatic) {
      recipe_.text.split = saved.text.split;
      recipe_.text.carry = recipe_.text.carry && saved.text.carry;
    }
    check_changes(run_.out, saved, recipe_, note_);
    const bool drops_best = !has_validation && file->note("selection").starts_with(best_selection);
    require(!drops_best || recipe_.training.keep != Keep::automatic, run_.out.string(),
            ": this run keeps its best weights by validation data. Give that again, or set keep to last to drop them");
    return start;
  }

  AnyModel model_like(const SavedModel& from, const Vocabulary& words, const std::filesystem::path& name,
                      const ProgramDevice& device) {
    fit_to_saved(recipe_, recipe_of(from), name, device);
    AnyModel start = new_model(recipe_, words, device);
    if (!is_encoder(recipe_.objective)) start.tasks = from.tasks();  // Prompts are for embeddings.
    folder_.check_can_save(start.vocabulary);
    return start;
  }

  /// No side outgrows the model's positions. A language model's source is the one token before its block.
  SubwordDropout subword_dropout() const {
    const TextCodec codec = codec_of(model(), result_.vocabulary, recipe_.text);
    SubwordDropout::Limits limits{codec.longest_source(), codec.max_positions() - 1};
    if (recipe_.objective == Objective::lm) {
      limits = {0, recipe_.model.has_position_table() ? codec.max_positions() : std::numeric_limits<Index>::max()};
      if (codec.context() >= limits.target) {
        note_(concat("setting subword_dropout has no room in blocks of ", codec.context(),
                     " tokens. Lower context, or raise max_positions"));
      }
    }
    return {result_.vocabulary, recipe_.subword_dropout, limits};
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

  const char* name_of_examples() const {
    if (recipe_.objective == Objective::lm) return is_pretrained(recipe_.subwords) ? "examples" : "blocks";
    return is_encoder(recipe_.objective) ? "texts" : "pairs";
  }

  void describe(const AnyTrainer& trainer) const {
    const PackedExamples& examples = training_.examples;
    Index learned = 0;
    for (const auto& parameter : model().parameters()) learned += parameter.frozen ? 0 : parameter.size;
    const int ranks = place_of(run_.ranks).count;
    note_(concat(examples.size(), ' ', name_of_examples(), ", a vocabulary of ", recipe_.model.vocabulary, ", ",
                 result_.count_weights(), " parameters, ",
                 recipe_.freeze ? concat(learned, " of them not frozen, ") : "", trainer.total_steps(), " steps",
                 ranks > 1 ? concat(" on ", ranks, " ranks") : ""));
    if (continues_) {
      note_(concat("resuming after step ", trainer.steps_done(), trainer.done() ? ", which leaves nothing to do" : ""));
    }
    warn_of_settings(recipe_, trainer.total_steps(), examples, note_);
  }

  bool asked_to_stop() const { return summed(run_.ranks, run_.should_stop() ? 1 : 0) > 0; }

  /// The last update may have ruined them, which without validation only the next step would show.
  void try_weights(Index step) const {
    std::vector<Example> some(std::min<Index>(8, training_.examples.size()));
    for (Index i = 0; i < std::ssize(some); ++i) training_.examples.read(i, some[i]);
    require(std::isfinite(model().evaluate(some, run_.ranks)), "training diverged: the loss is not finite after step ",
            step, against_divergence);
  }

  /// No rank goes on, or ends, before the files are safe.
  void save(AnyTrainer& trainer, const StateBasis& basis) const {
    folder_.save([&](const ModelFolder& staged) {
      staged.write({recipe_.objective, settings_to_json(recipe_), result_.tasks}, recipe_.model, result_.vocabulary,
                   [&](SafetensorsWriter& file) { trainer.add_chosen_weights(file); });
      trainer.save_state(staged.training_state(), basis);
    });
    barrier(run_.ranks);
  }

  const TrainingRun& run_;
  bool leads_;
  Warn note_;
  Recipe recipe_;
  RunFolder folder_;
  std::optional<PendingRun> pending_;  ///< The run to resume, if it has no checkpoint.
  bool continues_;                     ///< From a checkpoint.
  std::filesystem::path init_;
  EncodedCorpus training_;
  EncodedCorpus validation_;
  std::optional<ValidationScore> score_;
  bool was_translator_ = false;                    ///< Of the init.
  std::vector<SearchOptions> inherited_searches_;  ///< The init's own, and those of its tasks.
  AnyModel result_;
};

MASKATTN_API AnyModel train_on(const ProgramDevice& device, const TrainingRun& run) {
  return Training(run, device).train();
}

}  // namespace detail

MASKATTN_API Recipe saved_recipe(const std::filesystem::path& model, const std::string& task) {
  const detail::SavedModel saved(model);
  Recipe recipe = detail::tuning_recipe(saved);
  if (!task.empty()) detail::apply_task(saved.tasks(), task, recipe.search, recipe.text);
  return recipe;
}

MASKATTN_API std::optional<Recipe> recipe_to_resume(const std::filesystem::path& folder) {
  if (const auto pending = detail::PendingRun::read(folder)) return pending->recipe;
  if (detail::ModelFolder(folder).has_checkpoint()) return saved_recipe(folder);
  return std::nullopt;
}

}  // namespace maskattn
// NOLINTEND(misc-definitions-in-headers)
