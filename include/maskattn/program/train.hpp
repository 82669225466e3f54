// `maskattn train`: turns flags into a recipe, and runs it on raw text.
#pragma once

#include <array>
#include <filesystem>
#include <iomanip>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include "maskattn/program/device_flags.hpp"
#include "maskattn/program/input_flags.hpp"
#include "maskattn/program/progress_display.hpp"
#include "maskattn/program/recipe_flags.hpp"
#include "maskattn/program/stop_signals.hpp"

namespace maskattn::detail::cli {

class Train {
 public:
  void declare(CLI::App& command) {
    const auto path = [&](const char* flag, std::string& value, const char* help, const char* type = "FILE") {
      return command.add_option(flag, value, help)->type_name(type);
    };
    path("--src", training_.source, "Source sentences, one on each line; or a language model's text");
    path("--tgt", training_.target, "Their targets or labels. Trees need no --src, as they hold their words");
    path("--data", training_.table, "Both in one TSV, CSV or JSON Lines file");
    path("--valid-src", validation_.source, "Sources for validation");
    path("--valid-tgt", validation_.target, "Their targets");
    path("--valid-data", validation_.table, "Both in one file");
    input_.add_encoding(command);
    input_.add_source_format(command);
    input_.add_target_format(command);
    input_.add_table(command, "--src-column,--column", "--tgt-column");
    path("--out", out_, "The model's folder", "DIR")->required()->check([](const std::string& value) {
      return value.empty() ? "must not be empty" : "";
    });
    command.add_flag("--resume", resume_, "Go on with the last run in --out, with its settings")
        ->excludes(command.add_flag("--overwrite", overwrite_, "Replace a model in --out, at the first checkpoint"));
    path("--cache", cache_, "Where to keep the tokenised text, which runs may share. Default: cache in --out", "DIR");
    recipe_.declare(command);
  }

  void run(DeviceFlags& device) const {
    device.check_trains();
    const std::string resumed = resume_ ? out_ : "";
    TrainingRun plan{.recipe = recipe_.with_config(input_.options()).recipe(device.chosen(), resumed),
                     .out = out_,
                     .resume = resume_,
                     .init = recipe_.init(),
                     .cache = cache_,
                     .overwrite = overwrite_};
    const bool has_answers = is_pretrained(plan.recipe.subwords) && input_.names_pairs(training_);
    const bool one_text = plan.recipe.objective == Objective::lm && !has_answers;
    const bool conllu = device.chosen().sublayers.needs(plan.recipe.model.stack).tree;
    plan.training_files = input_.corpus(training_, "--", one_text, {conllu, recipe_.trains_parser(resumed)});
    const bool trees = plan.training_files.formats.tree_targets;
    if (recipe_.gave("tags") && !trees) throw UsageError("setting tags is for a parser, but the targets are not trees");
    if (!validation_.empty()) plan.validation_files = input_.corpus(validation_, "--valid-", one_text, {conllu, trees});
    input_.check_used(!plan.training_files.table.empty() || !plan.validation_files.table.empty());
    const auto reads_stdin = [](const CorpusFiles& corpus) {
      return corpus.source == "-" || corpus.target == "-" || corpus.table == "-";
    };
    if (reads_stdin(plan.training_files) && reads_stdin(plan.validation_files))
      throw UsageError("stdin can hold only one of the files");

    StopSignals signals;
    Progress last;
    plan.should_stop = [&] { return signals.received() != 0; };
    plan.on_step = [&](const Progress& progress) { last = progress; };
    const ProgramDevice opened = device.open();
    plan.ranks = device.ranks();
    train_with_display(opened, std::move(plan));
    if (place_of(device.ranks()).rank > 0) return;
    if (last.stopped || (signals.received() != 0 && last.step == 0)) {
      if (last.stopped)
        print_note(concat("stopped after step ", last.step, ", and saved in ", out_, ". Go on with --resume"));
      throw Stopped{signals.received() != 0 ? signals.received() : SIGTERM};
    }
    print_note("the model is in " + out_);
    list_leftovers();
  }

 private:
  void list_leftovers() const {
    const ModelFolder folder(out_);
    const auto list = [](const std::filesystem::path& path, std::span<const std::filesystem::path> files,
                         const char* use) {
      double bytes = 0;
      for (const std::filesystem::path& file : files) {
        std::error_code error;
        if (const auto size = std::filesystem::file_size(file, error); !error) bytes += static_cast<double>(size);
      }
      if (bytes > 0)
        print_note(concat("you may delete ", path.string(), " (", std::fixed, std::setprecision(1), bytes / 1e6,
                          " MB), which ", use));
    };
    list(folder.training_state(), std::array{folder.training_state()}, "only --resume needs");
    list(folder.cache(), files_in(folder.cache()), "only saves tokenising the same text again");
  }

  CorpusPaths training_;
  CorpusPaths validation_;
  InputFlags input_;
  std::string out_;
  std::string cache_;
  bool resume_ = false;
  bool overwrite_ = false;
  RecipeFlags recipe_;
};

}  // namespace maskattn::detail::cli
