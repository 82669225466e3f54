// The program's model, on a backend that is chosen at run time.
#pragma once

#include <iostream>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/device.hpp"
#include "maskattn/program/progress_display.hpp"
#include "maskattn/train/run.hpp"

namespace maskattn::detail::cli {

/// Holds the model that it loaded or trained last.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Returns the model's search options, for the caller to change.
  virtual SearchOptions& load(const std::string& folder) = 0;

  /// Shows the progress on stderr.
  virtual void train(TrainingRun run) = 0;

  virtual std::vector<Translation> translate(std::span<const std::string> lines) const = 0;
};

template <Backend B>
class EngineOn : public Engine {
 public:
  explicit EngineOn(SublayerRegistry<B> sublayers) : sublayers_(std::move(sublayers)) {}

  SearchOptions& load(const std::string& folder) override {
    return translator_.emplace(Translator<Model>::load(folder, sublayers_)).search;
  }

  void train(TrainingRun run) override {
    ProgressDisplay display;
    run.on_note = [](const std::string& note) { std::cerr << note << '\n'; };
    run.on_step = [&](const Progress& progress) { display.show(progress); };
    translator_.emplace(train_translator<Model>(run, sublayers_));
  }

  std::vector<Translation> translate(std::span<const std::string> lines) const override {
    return translator_.value().translate(lines);
  }

 private:
  using Model = AnySeq2Seq<B>;

  SublayerRegistry<B> sublayers_;
  std::optional<Translator<Model>> translator_;
};

/// The device whose engines are `E(sublayers, precision)`. This is what compiles the model for a backend.
template <class E, Backend B>
Device device_of(const SublayerRegistry<B>& sublayers) {
  const auto check_stacks = [sublayers](const ModelConfig& config) {
    const ModelConfig model = AnySeq2Seq<B>::resolved(config);
    sublayers.check(model.stack);
    sublayers.check(model.decoder_stack);
  };
  return {check_stacks,
          [sublayers](const std::string& precision) { return std::make_shared<E>(sublayers, precision); }};
}

}  // namespace maskattn::detail::cli
