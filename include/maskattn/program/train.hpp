// `maskattn train`: turns flags into a recipe, and runs it on raw text.
#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "maskattn/program/engine.hpp"
#include "maskattn/program/flags.hpp"
#include "maskattn/program/input_flags.hpp"
#include "maskattn/program/stop_signals.hpp"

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
    path("--data", training_.table, "Both in one TSV, CSV or JSON Lines file");
    path("--valid-src", validation_.source, "Sources for validation");
    path("--valid-tgt", validation_.target, "Their targets");
    path("--valid-data", validation_.table, "Both in one file");
    input_.add_encoding(command);
    input_.add_source_format(command);
    input_.add_target_format(command);
    input_.add_table(command, "--src-column", "--tgt-column");
    path("--out", out_, "The model's folder", "DIR")->required()->check([](const std::string& value) {
      return value.empty() ? "must not be empty" : "";
    });
    path("--init", init_, "Start from a saved or pretrained model; sublayers that it lacks are grafted", "MODEL");
    command.add_flag("--resume", resume_, "Go on from the last checkpoint in --out, with its settings")
        ->excludes(command.add_flag("--overwrite", overwrite_, "Replace a model in --out, at the first checkpoint"));
    path("--cache", cache_, "Where to keep the tokenised text, which runs may share. Default: cache in --out", "DIR");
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
    TrainingRun job{.recipe = recipe(machine),
                    .out = out_,
                    .resume = resume_,
                    .init = init_,
                    .cache = cache_,
                    .overwrite = overwrite_};
    const bool one_text = job.recipe.objective == Objective::lm;
    const bool conllu = needs_trees(job.recipe.model);
    job.training_files = input_.corpus(training_, "--", one_text, {conllu, trains_parser()});
    const bool trees = job.training_files.formats.tree_targets;
    if (settings_.gave("tags") && !trees)
      throw UsageError("setting tags is for a parser, but the targets are not trees");
    if (!validation_.empty()) job.validation_files = input_.corpus(validation_, "--valid-", one_text, {conllu, trees});
    input_.check_used(!job.training_files.table.empty() || !job.validation_files.table.empty());
    const auto reads_stdin = [](const CorpusFiles& corpus) {
      return corpus.source == "-" || corpus.target == "-" || corpus.table == "-";
    };
    if (reads_stdin(job.training_files) && reads_stdin(job.validation_files))
      throw UsageError("stdin can hold only one of the files");

    StopSignals signals;
    Progress last;
    job.should_stop = [&] { return signals.received() != 0; };
    job.on_step = [&](const Progress& progress) { last = progress; };
    machine.open()->train(std::move(job));
    if (place_of(machine.ranks).rank > 0) return;
    if (last.stopped || (signals.received() != 0 && last.step == 0)) {
      if (last.stopped)
        print_note(concat("stopped after step ", last.step, ", and saved in ", out_, ". Go on with --resume"));
      throw Stopped{signals.received() != 0 ? signals.received() : SIGTERM};
    }
    print_note("the model is in " + out_);
  }

 private:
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
    const Json config = config_.empty() ? Json::object() : read_json_object(config_, input_.options());
    Recipe asked = made;
    apply_config(asked, config, config_);
    from_flags([&] { settings_.apply(asked); });
    if (!resumes_recipe && preset_.empty() && is_pretrained(made.subwords)) {
      made.training = fine_tuning(made.subwords, asked.freeze);
    }
    made.set_objective(asked.objective);
    apply_config(made, config, config_);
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

  CorpusPaths training_;
  CorpusPaths validation_;
  InputFlags input_;
  std::string out_;
  std::string preset_;
  std::string config_;
  std::string init_;
  std::string cross_;
  std::string cache_;
  bool resume_ = false;
  bool overwrite_ = false;
  SettingFlags settings_;
};

}  // namespace maskattn::detail::cli
