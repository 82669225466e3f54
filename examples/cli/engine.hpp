// The program's model, on a backend that is chosen at run time. The heavy templates are compiled once for each, in
// `cpu.cpp` and `cuda.cu`.
#pragma once

#include <iostream>
#include <maskattn/train/run.hpp>
#include <memory>
#include <optional>
#include <utility>

#include "commands.hpp"
#include "progress.hpp"

namespace cli {

/// Holds the model that it loaded or trained last.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Returns the model's search options, for the caller to change.
  virtual maskattn::SearchOptions& load(const std::string& folder) = 0;

  /// Shows the progress on stderr.
  virtual void train(maskattn::TrainingRun run) = 0;

  virtual std::vector<maskattn::Translation> translate(std::span<const std::string> lines) const = 0;
};

template <maskattn::Backend B>
class EngineOn : public Engine {
 public:
  explicit EngineOn(maskattn::SublayerRegistry<B> sublayers) : sublayers_(std::move(sublayers)) {}

  maskattn::SearchOptions& load(const std::string& folder) override {
    return translator_.emplace(maskattn::Translator<Model>::load(folder, sublayers_)).search;
  }

  void train(maskattn::TrainingRun run) override {
    ProgressDisplay display;
    run.on_note = [](const std::string& note) { std::cerr << note << '\n'; };
    run.on_step = [&](const maskattn::Progress& progress) { display.show(progress); };
    translator_.emplace(maskattn::train_translator<Model>(run, sublayers_));
  }

  std::vector<maskattn::Translation> translate(std::span<const std::string> lines) const override {
    return translator_.value().translate(lines);
  }

 private:
  using Model = maskattn::AnySeq2Seq<B>;

  maskattn::SublayerRegistry<B> sublayers_;
  std::optional<maskattn::Translator<Model>> translator_;
};

std::unique_ptr<Engine> cpu_engine();

/// Throws if there is no GPU. The engine belongs to the calling thread.
std::unique_ptr<Engine> cuda_engine(const std::string& precision);

inline std::unique_ptr<Engine> open_engine(const Machine& machine) {
  if (machine.device == "cuda") return cuda_engine(machine.precision);
  if (machine.precision != "fp32") throw UsageError("--precision " + machine.precision + " needs --device cuda");
  return cpu_engine();
}

/// Throws unless every engine can build the config's stacks.
void check_stacks(const maskattn::ModelConfig& config);

}  // namespace cli
