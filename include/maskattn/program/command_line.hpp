// The program's subcommands, as CLI11 reads them.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/demo.hpp"
#include "maskattn/program/experiment.hpp"
#include "maskattn/program/generate.hpp"
#include "maskattn/program/inspect.hpp"
#include "maskattn/program/job.hpp"
#include "maskattn/program/measures.hpp"
#include "maskattn/program/score.hpp"
#include "maskattn/program/threads.hpp"
#include "maskattn/program/train.hpp"

namespace maskattn::detail::cli {

/// The command line, from which `run` gets the chosen subcommand.
class CommandLine {
 public:
  CommandLine(std::string name, const std::string& version, Machine machine, Job& job)
      : app_("Mask Attention Networks: train, generate, score and inspect.", std::move(name)),
        machine_(std::move(machine)),
        job_(job) {
    app_.set_version_flag("--version", version, "Show the version, and how this program was built");
    app_.require_subcommand(1);
    add<Demo>(app_, "demo", "Train a small model on made-up data, and show it at work");
    add<Train>(app_, "train", "Train a model on raw text")
        .add_option("--rank-timeout", job_.timeout, "Under mpirun, give up after waiting this long for another rank")
        ->type_name("SECONDS")
        ->check(CLI::Range(1e-3, 1e9).description(""))
        ->capture_default_str();
    add<Generate>(app_, "generate", "Translate, summarise, parse or continue each line with a trained model");
    CLI::App& score = *app_.add_subcommand("score", "Compare output with references, or ask a model about a text");
    score.require_subcommand(1);
    add_metrics(score, action_);
    add<ScorePairs>(score, "pairs", "The log-probability that a model gives each target");
    add<ScorePerplexity>(score, "perplexity", "A language model's perplexity on a text");
    add<ScoreLocality>(score, "locality", "The locality entropy of a model's cross-attention");
    add<Inspect>(app_, "inspect", "Draw a model's masks and attention, and measure how local they are");
    add<RunExperiment>(app_, "experiment", "Train several stacks or settings over seeds, and compare them in a table");
  }

  int run(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    if (app_.got_subcommand("train")) job_.join();
    machine_.ranks = job_.ranks.get();
    on_threads(threads_ > 0 ? threads_ : default_threads(place_of(machine_.ranks).local_count), action_);
    if (!std::cout.flush()) throw std::runtime_error("stdout: cannot write");
    return 0;
  }

 private:
  /// A subcommand that computes with a model.
  template <class Command>
  CLI::App& add(CLI::App& parent, const char* name, const char* help) {
    const auto command = std::make_shared<Command>();
    CLI::App& flags = *parent.add_subcommand(name, help);
    flags.callback([this, command] { action_ = [this, command] { command->run(machine_); }; });
    command->declare(flags);
    flags.add_option("--threads", threads_, "Threads to use (default: all cores, or a rank's share of them)")
        ->type_name("N")
        ->check(CLI::Range(1, 4096).description(""));
    flags.add_option("--device", machine_.device, "Where to compute")
        ->check(CLI::IsMember({"cpu", "cuda"}))
        ->capture_default_str();
    const auto set_precision = [this](const std::string& word) {
      machine_.precision = static_cast<Precision>(std::ranges::find(precisions, word) - precisions.begin());
    };
    flags
        .add_option_function<std::string>(
            "--precision", set_precision,
            "Of matrix products; tf32 is for a GPU, and int8 for a trained model on the CPU")
        ->check(CLI::IsMember(std::vector<std::string>(precisions.begin(), precisions.end())))
        ->default_str("fp32");
    return flags;
  }

  static constexpr auto precisions = names(Precision{});

  CLI::App app_;
  Machine machine_;
  Job& job_;
  std::function<void()> action_;
  int threads_ = 0;
};

}  // namespace maskattn::detail::cli
