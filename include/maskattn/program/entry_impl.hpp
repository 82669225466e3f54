// The definitions of entry.hpp: the subcommands as CLI11 reads them, and the exit status.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <iostream>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/classify.hpp"
#include "maskattn/program/demo.hpp"
#include "maskattn/program/embed.hpp"
#include "maskattn/program/entry.hpp"
#include "maskattn/program/experiment.hpp"
#include "maskattn/program/export.hpp"
#include "maskattn/program/generate.hpp"
#include "maskattn/program/help.hpp"
#include "maskattn/program/inspect.hpp"
#include "maskattn/program/launcher.hpp"
#include "maskattn/program/measures.hpp"
#include "maskattn/program/score.hpp"
#include "maskattn/program/suggestions.hpp"
#include "maskattn/program/threads.hpp"
#include "maskattn/program/train.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn::detail::cli {

/// The command line, from which `run` gets the chosen subcommand.
class CommandLine {
 public:
  /// `hosts` gets the ranks, if a launcher has started several.
  CommandLine(std::string name, const std::string& version, const ProgramDevice& cpu, const ProgramOptions& options,
              std::unique_ptr<Ranks>& hosts)
      : app_("Mask Attention Networks: train, generate, embed, classify, score and inspect.", std::move(name)),
        options_(options),
        hosts_(hosts),
        device_(cpu, options.cuda, hosts) {
    app_.set_version_flag("--version", version, "Show the version, and how this program was built");
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.require_subcommand(1);
    add<Demo>(app_, "demo", "Train a small model on made-up data, and show it at work");
    with_own_settings(add<Train>(app_, "train", "Train a model on raw text"))
        .add_option("--rank-timeout", rank_timeout_, "Under mpirun, give up after waiting this long for another rank")
        ->type_name("SECONDS")
        ->check(CLI::Range(1e-3, 1e9).description(""))
        ->capture_default_str();
    add<Generate>(app_, "generate", "Translate, summarise, parse or continue each line with a trained model");
    add<Embed>(app_, "embed", "Turn each line into a vector, with an embedding model");
    add<Classify>(app_, "classify", "Label each line, each pair of texts or each word, with a classifier");
    CLI::App& score = *app_.add_subcommand("score", "Compare output with references, or ask a model about a text");
    score.require_subcommand(1);
    add_metrics(score, action_);
    add<ScorePairs>(score, "pairs", "The log-probability that a model gives each target");
    add<ScorePerplexity>(score, "perplexity", "A language model's perplexity on a text");
    add<ScoreLocality>(score, "locality", "The locality entropy of a model's cross-attention");
    add<Inspect>(app_, "inspect", "Draw a model's masks and attention, and measure how local they are");
    with_own_settings(add<RunExperiment>(app_, "experiment",
                                         "Train several stacks or settings over seeds, and compare them in a table"));
    add<Export>(app_, "export", "Write a pretrained or fine-tuned model as a folder that transformers loads");
  }

  int run(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);  // as for --help
      const std::string unknown = unknown_word(app_);
      throw UsageError(unknown.empty() ? error.what() : unknown);
    }
    if (app_.got_subcommand("train")) hosts_ = join_ranks(options_.mpi, rank_timeout_);
    on_threads(threads_ > 0 ? threads_ : default_threads(place_of(hosts_.get()).local_count), action_);
    if (!std::cout.flush()) throw std::runtime_error("stdout: cannot write");
    return 0;
  }

 private:
  /// A subcommand that computes with a model.
  template <class Command>
  CLI::App& add(CLI::App& parent, const char* name, const char* help) {
    const auto command = std::make_shared<Command>();
    CLI::App& flags = *parent.add_subcommand(name, help);
    flags.callback([this, command] { action_ = [this, command] { command->run(device_); }; });
    command->declare(flags);
    flags.add_option("--threads", threads_, "Threads to use (default: all cores, or a rank's share of them)")
        ->type_name("N")
        ->check(CLI::Range(1, 4096).description(""));
    device_.declare(flags);
    if (!flags.get_footer().empty()) flags.set_help_all_flag("--help-all", "The same, and every setting for --set");
    return flags;
  }

  /// For a subcommand that makes a model.
  CLI::App& with_own_settings(CLI::App& command) const {
    std::string text = command.get_footer();
    std::set<std::string> listed;
    for (const DeclaredSetting& each : device_.chosen().sublayers.settings()) {
      if (!listed.insert(each.key).second) continue;
      text += describe_setting(each.key, setting_to_json(each.by_default), each.about.help,
                               replace_all(join_names(each.choices), ",", "|"));
    }
    return *command.footer(text);
  }

  CLI::App app_;
  const ProgramOptions& options_;
  std::unique_ptr<Ranks>& hosts_;
  DeviceFlags device_;
  double rank_timeout_ = 3600;
  std::function<void()> action_;
  int threads_ = 0;
};

MASKATTN_API int run_command_line(int argc, const char* const* argv, BuildInfo build, const ProgramDevice& cpu,
                                  const ProgramOptions& options) {
  if (argc < 1) {
    std::cerr << "run_program: argc is " << argc << ", but argv must begin with the program's name\n";
    return 2;
  }
  const std::string name = std::filesystem::path(argv[0]).filename().string();
  // What the program can do, whichever targets its file links.
  const std::string components =
      concat("core storage text io program", options.cuda ? " cuda" : "", options.mpi ? " mpi" : "");
  build.components = components;
  std::unique_ptr<Ranks> hosts;
  const auto failed = [&](int status, const std::string& why) {
    print_note(concat(name, hosts ? concat(", rank ", hosts->place().rank) : "", ": ", why));
    if (hosts) hosts->abort(status);
    return status;
  };
  try {
    return CommandLine(name, concat(build), cpu, options, hosts).run(argc, argv);
  } catch (const Stopped& stop) {
    return 128 + stop.signal;
  } catch (const UsageError& error) {
    return failed(2, concat(error.what(), "\nRun with --help for more information."));
  } catch (const std::bad_alloc&) {
    return failed(1, "out of memory. Try a smaller model, or fewer threads");
  } catch (const std::exception& error) {
    return failed(1, error.what());
  }
}

}  // namespace maskattn::detail::cli
// NOLINTEND(misc-definitions-in-headers)
