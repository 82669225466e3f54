// The program's model, of a kind and on a backend that are chosen at run time.
#pragma once

#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/inspect/inspect.hpp"
#include "maskattn/pipeline/run.hpp"
#include "maskattn/program/machine.hpp"
#include "maskattn/program/progress_display.hpp"

namespace maskattn::detail::cli {

/// A `Translator` of any kind.
class AnyTranslator {
 public:
  virtual ~AnyTranslator() = default;

  virtual Objective objective() const = 0;
  virtual const ModelConfig& config() const = 0;
  virtual Index weights() const = 0;
  virtual TextFormats formats() const = 0;
  virtual SearchOptions& search() = 0;
  virtual TextOptions& text() = 0;
  virtual const Vocabulary& vocabulary() const = 0;
  virtual void use_task(const std::string& name) = 0;

  virtual std::vector<std::vector<Translation>> translate(std::span<const Query> queries) const = 0;
  virtual std::vector<Example> examples(const ParallelText& corpus) const = 0;
  virtual Inspection inspect(const ParallelText& corpus, const InspectOptions& options) const = 0;

  // Each throws for a kind of model that it has no meaning for.
  virtual double loss(std::span<const Example> examples) const = 0;
  virtual std::vector<PairScore> scores(std::span<const Example> examples) const = 0;
  virtual double locality(std::span<const Example> examples) const = 0;
};

template <class Model>
class TranslatorOf final : public AnyTranslator {
 public:
  explicit TranslatorOf(Translator<Model> translator) : it_(std::move(translator)) {
    for (const std::string& warning : it_.warnings) print_note(warning);
  }

  Objective objective() const override { return Model::objective; }
  const ModelConfig& config() const override { return it_.model.config(); }
  Index weights() const override { return count_weights(it_.model.parameters()); }
  TextFormats formats() const override { return {needs_trees(it_.model.config()), is_for_trees(it_.vocabulary)}; }
  SearchOptions& search() override { return it_.search; }
  TextOptions& text() override { return it_.text; }
  const Vocabulary& vocabulary() const override { return it_.vocabulary; }
  void use_task(const std::string& name) override { it_.use_task(name); }

  std::vector<std::vector<Translation>> translate(std::span<const Query> queries) const override {
    return it_.translate_n_best(queries);
  }
  std::vector<Example> examples(const ParallelText& corpus) const override { return it_.examples(corpus, print_note); }
  Inspection inspect(const ParallelText& corpus, const InspectOptions& options) const override {
    return maskattn::inspect(it_, corpus, options);
  }
  double loss(std::span<const Example> examples) const override { return evaluate(it_.model, examples); }

  std::vector<PairScore> scores([[maybe_unused]] std::span<const Example> examples) const override {
    if constexpr (Model::objective == Objective::cmlm) {
      fail("this is ", in_words(objective()), ", which gives a target no probability");
    } else {
      return score_pairs(it_.model, examples, it_.search);
    }
  }

  double locality([[maybe_unused]] std::span<const Example> examples) const override {
    if constexpr (Model::objective == Objective::lm) {
      fail("this is ", in_words(objective()), ", which has no cross-attention");
    } else {
      return locality_entropy(it_.model, examples);
    }
  }

 private:
  Translator<Model> it_;
};

/// Holds the model that it loaded or trained last.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual AnyTranslator& load(const std::string& folder) = 0;

  /// Shows the progress on stderr.
  virtual AnyTranslator& train(TrainingRun run) = 0;
};

template <Backend B>
class EngineOn : public Engine {
 public:
  EngineOn(SublayerRegistry<B> sublayers, Ranks* ranks) : sublayers_(std::move(sublayers)), ranks_(ranks) {}

  AnyTranslator& load(const std::string& folder) override {
    return hold(SavedModel(folder).kind(),
                [&]<class Model>(Model* /*kind*/) { return Translator<Model>::load(folder, sublayers_); });
  }

  AnyTranslator& train(TrainingRun run) override {
    ProgressDisplay display;
    run.ranks = ranks_;
    run.on_note = [&](const std::string& note) { display.say(note); };
    run.on_step = [&, callers = run.on_step](const Progress& progress) {
      display.show(progress);
      callers(progress);
    };
    return hold(run.recipe.objective,
                [&]<class Model>(Model* /*kind*/) { return train_translator<Model>(run, sublayers_); });
  }

 private:
  template <class Make>
  AnyTranslator& hold(Objective objective, const Make& make) {
    if (objective == Objective::cmlm) return hold_as<AnyCmlm<B>>(make);
    return objective == Objective::lm ? hold_as<AnyLanguageModel<B>>(make) : hold_as<AnySeq2Seq<B>>(make);
  }

  template <class Model, class Make>
  AnyTranslator& hold_as(const Make& make) {
    held_ = std::make_unique<TranslatorOf<Model>>(make(static_cast<Model*>(nullptr)));
    return *held_;
  }

  SublayerRegistry<B> sublayers_;
  Ranks* ranks_;
  std::unique_ptr<AnyTranslator> held_;
};

/// The device whose engines are `E(sublayers, precision, ranks)`. This is what compiles the models for a backend.
template <class E, Backend B>
Device device_of(const SublayerRegistry<B>& sublayers) {
  const auto check_stacks = [sublayers](const Recipe& recipe) {
    const ModelConfig model = resolved_as<B>(recipe.objective, recipe.model);
    sublayers.check(model.stack);
    if (!model.decoder_stack.empty()) sublayers.check(model.decoder_stack);
  };
  return {check_stacks,
          [sublayers](Precision precision, Ranks* ranks) { return std::make_shared<E>(sublayers, precision, ranks); }};
}

}  // namespace maskattn::detail::cli
