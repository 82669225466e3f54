// The program's subcommands and flags, as CLI11 reads them.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/demo.hpp"
#include "maskattn/program/generate.hpp"
#include "maskattn/program/score.hpp"
#include "maskattn/program/threads.hpp"
#include "maskattn/program/train.hpp"

namespace maskattn::detail::cli {

inline constexpr const char* stack_help = R"(A stack is a list such as dman,san,ffn, of:
  san, dman, ffn               plain attention, a learned mask, a feed-forward layer
  sman:N, sman:half, sman:root a band of radius N, T/2 or sqrt(T)/2, for T tokens
  gaussian                     a learned window for each query; the decoder gets san in its place
  gaussian:layer               the same, with one width for the sentence
  gaussian:fixed               the same, with a width of 10
  LOWER@N/UPPER                LOWER in the first N blocks and UPPER above, as in gaussian@3/san
  c1, c2, c3, c4, c5           ffn,san,ffn  san,san,ffn  dman,dman,ffn  san,dman,ffn  dman,san,ffn
)";

/// The command line, from which `run` gets the chosen subcommand.
class CommandLine {
 public:
  CommandLine(std::string name, const std::string& version, Machine machine)
      : app_("Mask Attention Networks: train, translate and score.", std::move(name)), machine_(std::move(machine)) {
    app_.set_version_flag("--version", version, "Show the version, and how this program was built");
    app_.require_subcommand(1);
    add_demo();
    add_train();
    add_generate();
    add_score();
  }

  int run(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    on_threads(threads_, action_);
    if (!std::cout.flush()) throw std::runtime_error("stdout: cannot write");
    return 0;
  }

 private:
  template <class Command>
  CLI::App* add_command(CLI::App& parent, const char* name, const char* help, const Command& command) {
    return parent.add_subcommand(name, help)->callback([&] { action_ = [&] { command.run(machine_); }; });
  }

  void add_machine_flags(CLI::App* command) {
    command->add_option("--threads", threads_, "Threads to use (default: all cores)")
        ->type_name("N")
        ->check(CLI::Range(1, 4096).description(""));
    command->add_option("--device", machine_.device, "Where to compute")
        ->check(CLI::IsMember({"cpu", "cuda"}))
        ->capture_default_str();
    command->add_option("--precision", machine_.precision, "Arithmetic; tf32 and bf16 need --device cuda")
        ->check(CLI::IsMember({"fp32", "tf32", "bf16"}))
        ->capture_default_str();
  }

  static void add_choice(CLI::App* command, const char* flag, const char* help, const std::string& only) {
    command->add_option(flag)->description(help)->type_name(only)->check(CLI::IsMember({only}).description(""));
  }

  /// A flag that is short for `--set key=value`, and that first resets the setting it would otherwise lose to.
  static CLI::Option* add_setting(CLI::App* command, std::vector<std::string>& settings, std::string flag,
                                  const std::string& help, const std::string& reset = "") {
    std::string key = flag.substr(2);
    std::ranges::replace(key, '-', '_');
    const auto apply = [&settings, key, reset](const std::string& value) {
      if (!reset.empty()) settings.insert(settings.begin(), reset);
      settings.push_back(key + "=" + value);
    };
    return command->add_option_function<std::string>(std::move(flag), apply, help)->type_name("N");
  }

  static void add_set(CLI::App* command, std::vector<std::string>& settings) {
    command->add_option("--set", settings, "Change a setting; may be repeated")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  void add_demo() {
    CLI::App* command = add_command(app_, "demo", "Train a small model on made-up data, and show it at work", demo_);
    command->add_option("--steps", demo_.steps, "Updates")->check(CLI::Range(1, 1'000'000))->capture_default_str();
    add_machine_flags(command);
  }

  void add_train() {
    CLI::App* command = add_command(app_, "train", "Train a model on raw parallel text", train_);
    const auto path = [&](const char* flag, std::string& value, const char* help, const char* type = "FILE") {
      return command->add_option(flag, value, help)->type_name(type);
    };
    path("--src", train_.source, "Source sentences, one on each line")->required();
    path("--tgt", train_.target, "Their targets")->required();
    CLI::Option* valid = path("--valid-src", train_.validation_source, "Sources for validation");
    valid->needs(path("--valid-tgt", train_.validation_target, "Their targets")->needs(valid));
    path("--out", train_.out, "The model's folder", "DIR")->required()->check([](const std::string& value) {
      return value.empty() ? "must not be empty" : "";
    });
    path("--init", train_.init, "Start from a saved model's weights, sizes and vocabulary", "MODEL");
    command->add_flag("--resume", train_.resume, "Go on from the last checkpoint in --out, with its settings");
    path("--preset", train_.preset, "tiny (default), small, base or big; transformer-tiny and so on", "NAME");
    path("--config", train_.config, "A JSON object of settings, which override the preset");
    std::vector<std::string>& settings = train_.settings;
    add_set(command, settings);
    add_setting(command, settings, "--stack", "Sublayers of both sides; see below", "decoder_stack=")
        ->type_name("LIST");
    add_setting(command, settings, "--decoder-stack", "The decoder's; cross goes before the last")->type_name("LIST");
    add_setting(command, settings, "--steps", "Updates in all")
        ->excludes(add_setting(command, settings, "--epochs", "Passes over the data", "steps=0"));
    add_setting(command, settings, "--seed", "Of all randomness");
    add_setting(command, settings, "--save-every", "Steps between checkpoints");
    add_setting(command, settings, "--log-every", "Steps between reports");
    add_choice(command, "--objective", "What the decoder learns", "autoregressive");
    add_choice(command, "--cross", "The kind of cross-attention", "full");
    add_machine_flags(command);
    command->footer(std::string(stack_help) + "\nSettings for --set and --config, with the values of tiny:\n" +
                    list_settings(Recipe()));
  }

  void add_generate() {
    CLI::App* command = add_command(app_, "generate", "Translate each line with a trained model", generate_);
    command->add_option("MODEL", generate_.model, "The model's folder")->required();
    command->add_option("FILE", generate_.file, "The input (default: stdin)");
    add_set(command, generate_.settings);
    add_setting(command, generate_.settings, "--beam", "Beam width; 1 is greedy");
    add_setting(command, generate_.settings, "--max-length", "Most output tokens");
    add_setting(command, generate_.settings, "--batch-size", "Sentences decoded together");
    command->add_flag("--json", generate_.json, "One JSON object for each line, with its score");
    add_machine_flags(command);
    command->footer("Settings for --set. A model brings its own values; these are tiny's:\n" +
                    list_settings(SearchOptions()));
  }

  void add_score() {
    CLI::App* score = app_.add_subcommand("score", "Compare output with references")->require_subcommand(1);
    CLI::App* command = add_command(*score, "bleu", "Corpus BLEU, as sacreBLEU computes it", bleu_);
    command->add_option("--ref", bleu_.references, "References; may be repeated")->required()->allow_extra_args(false);
    command->add_option("FILE", bleu_.file, "The output to score (default: stdin)");
    command->add_option("--tokenize", bleu_.tokenize, "none is for text that is tokenised already")
        ->check(CLI::IsMember({"13a", "none"}))
        ->capture_default_str();
    command->add_flag("--json", bleu_.json, "One JSON object");
  }

  CLI::App app_;
  Machine machine_;
  std::function<void()> action_;
  int threads_ = 0;
  Demo demo_;
  Train train_;
  Generate generate_;
  ScoreBleu bleu_;
};

}  // namespace maskattn::detail::cli
