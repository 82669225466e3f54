// `maskattn train`: turns flags into a recipe, and runs it on raw text.
#pragma once

#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "maskattn/program/engine.hpp"
#include "maskattn/program/flags.hpp"
#include "maskattn/program/machine.hpp"

namespace maskattn::detail::cli {

inline constexpr const char* stack_help = R"(A stack is a list such as dman,san,ffn, of:
  san, dman, ffn               plain attention, a learned mask, a feed-forward layer
  sman:N, sman:half, sman:root a band of radius N, T/2 or sqrt(T)/2, for T tokens
  alibi                        a penalty that grows with the offset
  t5                           a learned bias for each bucket of offsets
  gaussian                     a learned window for each query; the decoder gets san in its place
  gaussian:layer               the same, with one width for the sentence
  gaussian:fixed               the same, with a width of 10
  tree:N                       the words within N steps in a CoNLL-U source's tree; the decoder gets san
  tree:learned                 dman with a learned term for those steps; the decoder gets dman
  cross, ccan                  the decoder's cross-attention, plain or context-aware
  LOWER@N/UPPER                LOWER in the first N blocks and UPPER above, as in gaussian@3/san
  +NAME                        a graft, which starts as the identity; --init marks new sublayers so itself
  c1, c2, c3, c4, c5           ffn,san,ffn  san,san,ffn  dman,dman,ffn  san,dman,ffn  dman,san,ffn
)";

class Train {
 public:
  void declare(CLI::App& command) {
    const auto path = [&](const char* flag, std::string& value, const char* help, const char* type = "FILE") {
      return command.add_option(flag, value, help)->type_name(type);
    };
    path("--src", training_.source, "Source sentences, one on each line; or a language model's text");
    path("--tgt", training_.target, "Their targets. Trees need no --src, as they hold their words");
    path("--valid-src", validation_.source, "Sources for validation");
    path("--valid-tgt", validation_.target, "Their targets");
    formats_.add_source(command);
    formats_.add_target(command);
    path("--out", out_, "The model's folder", "DIR")->required()->check([](const std::string& value) {
      return value.empty() ? "must not be empty" : "";
    });
    path("--init", init_, "Start from a saved or pretrained model; sublayers that it lacks are grafted", "MODEL");
    command.add_flag("--resume", resume_, "Go on from the last checkpoint in --out, with its settings");
    path("--preset", preset_, "", "NAME")->description("One of " + listed_presets() + ". Default: tiny");
    path("--config", config_, "A JSON object of settings, which override the preset");
    settings_.add_set(command);
    settings_.add(command, "--objective", "Predict the next token of a target, its hidden tokens, or a text's next")
        ->type_name(choices<Objective>());
    command.add_option("--cross", cross_, "The kind of cross-attention")->check(CLI::IsMember({"full", "ccan"}));
    settings_.add(command, "--stack", "Sublayers of both sides; see below", {"decoder_stack="})->type_name("LIST");
    settings_.add(command, "--decoder-stack", "The decoder's; cross goes before the last")->type_name("LIST");
    command.add_flag_callback(
        "--freeze", [this] { settings_.give("freeze=true"); }, "Train the grafted sublayers alone");
    settings_.add(command, "--source-prefix", "Put this before every source, now and later")->type_name("TEXT");
    settings_.add(command, "--steps", "Updates in all")
        ->excludes(settings_.add(command, "--epochs", "Passes over the data", {"steps=0"}));
    settings_.add(command, "--seed", "Of all randomness");
    settings_.add(command, "--save-every", "Steps between checkpoints");
    settings_.add(command, "--log-every", "Steps between reports");
    command.footer(std::string(stack_help) + "\nSettings for --set and --config, with the values of tiny:\n" +
                   list_settings(Recipe()));
  }

  void run(const Machine& machine) const {
    machine.check_trains();
    require(!resume_ || std::filesystem::exists(out_), out_,
            ": no such folder, so there is no checkpoint to resume from");
    TrainingRun job{.recipe = recipe(machine), .out = out_, .resume = resume_, .init = init_};
    const TextFormats formats =
        formats_.of(training_.source, training_.target, {needs_trees(job.recipe.model), trains_parser()});
    const bool validates = !validation_.source.empty() || !validation_.target.empty();
    training_.check("--", job.recipe.objective, formats);
    if (settings_.gave("tags") && !formats.tree_targets) {
      throw UsageError("setting tags is for a parser, but the targets are not trees");
    }
    TextFormats valid_formats;
    if (validates) {
      valid_formats =
          formats_.of(validation_.source, validation_.target, {needs_trees(job.recipe.model), formats.tree_targets});
      validation_.check("--valid-", job.recipe.objective, valid_formats);
    }

    const std::shared_ptr<Engine> engine = machine.open();
    job.training = training_.read(job.recipe.objective, formats);
    if (validates) job.validation = validation_.read(job.recipe.objective, valid_formats);
    engine->train(std::move(job));
    std::cerr << "the model is in " << out_ << '\n';
  }

 private:
  struct Files {
    std::string source;
    std::string target;

    void check(const std::string& flag, Objective objective, const TextFormats& formats) const {
      if (objective == Objective::lm) {
        if (source.empty() != target.empty() || (source == target && !source.empty())) return;
        throw UsageError("a language model learns from one text; give it as " + flag + "src");
      }
      if (target.empty()) throw UsageError(flag + "tgt is required");
      if (source.empty() && !formats.tree_targets) throw UsageError(flag + "src is required");
    }

    ParallelText read(Objective objective, const TextFormats& formats) const {
      if (objective == Objective::lm) return read_text(source.empty() ? target : source, formats);
      return read_parallel_text(source, target, formats);
    }
  };

  /// From the lowest priority to the highest: preset or resumed run, `--init`, `--config`, and the other flags.
  Recipe recipe(const Machine& machine) const {
    Recipe made;
    const bool resumes_recipe = resume_ && preset_.empty();
    if (resumes_recipe) {
      made = saved_recipe(out_);
    } else {
      from_flags([&] { made = Recipe::preset(preset_.empty() ? "tiny" : preset_); });
      if (!init_.empty()) {
        const Recipe saved = saved_recipe(init_);
        made.inherit(saved);
        if (preset_.empty()) made.search = saved.search;
      }
    }
    // An init's decoder stays only if nothing is said of either stack.
    const ModelConfig inherited = made.model;
    if (!resumes_recipe && !init_.empty()) made.model.decoder_stack.clear();
    // The objective and `freeze` bring settings of their own, which lose to those that are given with them.
    Recipe asked = made;
    if (!config_.empty()) read_recipe(asked, config_);
    from_flags([&] { settings_.apply(asked); });
    if (!resumes_recipe && preset_.empty() && is_pretrained(made.subwords)) {
      made.training = fine_tuning(made.subwords, asked.freeze);
    }
    made.set_objective(asked.objective);
    if (!config_.empty()) read_recipe(made, config_);
    made.set_objective(asked.objective);
    from_flags([&] {
      settings_.apply(made);
      const bool restacked = made.model.stack != inherited.stack || settings_.gave("stack");
      if (made.model.decoder_stack.empty() && !restacked && !settings_.gave("decoder_stack")) {
        made.model.decoder_stack = inherited.decoder_stack;
      }
      settings_.check_used(made.search, made.objective);
      for (const std::string& key : settings_.keys()) {
        require(made.objective != Objective::lm || !key.starts_with("decoder_"),
                "a language model has one stack, so it takes no ", key, "; set stack and layers");
      }
      if (!cross_.empty()) made.set_cross(cross_ == "ccan" ? "cross:ccan" : "cross");
      made.check();
      machine.check_stacks(made);
    });
    return made;
  }

  bool trains_parser() const {
    const std::string& from = resume_ ? out_ : init_;
    return from.empty() ? preset_ == "parser" : is_for_trees(SavedModel(from).vocabulary());
  }

  Files training_;
  Files validation_;
  FormatFlags formats_;
  std::string out_;
  std::string preset_;
  std::string config_;
  std::string init_;
  std::string cross_;
  bool resume_ = false;
  SettingFlags settings_;
};

}  // namespace maskattn::detail::cli
