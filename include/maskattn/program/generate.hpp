// `maskattn generate`: translates, summarises, parses or continues lines as they arrive.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/pipeline/recipe.hpp"
#include "maskattn/pipeline/token_model.hpp"
#include "maskattn/program/device_flags.hpp"
#include "maskattn/program/flags.hpp"
#include "maskattn/program/generate_output.hpp"
#include "maskattn/program/generate_report.hpp"
#include "maskattn/program/queries.hpp"
#include "maskattn/program/search_flags.hpp"

namespace maskattn::detail::cli {

inline constexpr const char* model_help = "A model's folder, or the hub name of one in the Hugging Face cache";

/// The settings that may change once a model is trained.
struct UseOptions {
  SearchOptions& search;
  TextOptions& text;

  static void describe(auto& self, auto&& visit) {
    SearchOptions::describe(self.search, visit);
    TextOptions::describe(self.text, visit);
  }
};

inline void apply_settings(const SettingFlags& settings, AnyModel& model) {
  from_flags([&] {
    UseOptions options{model.search, model.text};
    settings.apply(options);
    if (!settings.gave("min_length") && options.search.max_length > 1) {
      options.search.min_length = std::min(options.search.min_length, options.search.max_length - 1);
    }
    settings.check_used(options.search, model.objective());
    check_for(options.search, model.objective());
    options.text.check(model.config());
  });
}

class Generate {
 public:
  void declare(CLI::App& command) {
    command.add_option("MODEL", model_, model_help)->required();
    command.add_option("FILE", file_, "The input (default: stdin)");
    command.add_option("-o,--output", output_, "Write to this file (default: stdout)")->type_name("FILE");
    input_.add_encoding(command);
    input_.add_source_format(command);
    input_.add_table(command, "--src-column,--column", nullptr);
    command.add_option("--task", task_, "Use the prefix and search that a pretrained model has under this name")
        ->type_name("NAME");
    settings_.add_set(command);
    settings_.add(command, "--source-prefix", "Put this before every source")->type_name("TEXT");
    settings_.add(command, "--max-length", "Most output tokens, with the end token");
    settings_.add(command, "--min-length", "Fewest output tokens");
    settings_.add(command, "--max-source-length", "Cut longer sources to this many tokens");
    declare_text(command);
    declare_prompts(command);
    settings_.add(command, "--n-best", "Outputs for each line, as its number, a score and the text");
    settings_.add(command, "--batch-size", "Sentences decoded together");
    command.add_flag("--json", json_, "One JSON object for each line, with its score");
    add_search_flags(command, settings_);
    words_.declare(command);
    declare_demands(command);
    Recipe tiny;
    command.footer("Settings for --set. A model brings its own values; these are tiny's:\n" +
                   list_settings(UseOptions{tiny.search, tiny.text}));
  }

  void run(DeviceFlags& device) const {
    refuse_to_overwrite(output_, {file_, demands_.prefix_file, demands_.terms_file});
    AnyModel model = device.load(model_);
    Demands demands = demands_;
    from_flags([&] {
      if (!task_.empty()) model.use_task(task_);
    });
    const std::string own_prefix = model.text.source_prefix;
    apply_settings(settings_, model);
    words_.apply(model);
    if (settings_.gave("sample_seed") && !model.search.sample) {
      throw UsageError("a seed has no effect on a beam search; add --sample, or leave it out");
    }
    if (!prefix_.empty()) from_flags([&] { place_prefix(model, demands); });
    const bool has_other_task =
        model.vocabulary.family() && trimmed_end(model.text.source_prefix) != trimmed_end(own_prefix);
    if (has_other_task && !settings_.gave("split")) model.text.split = Split::automatic;
    // A beam of 1 has no place for an output that is on its way to a term.
    if (has_terms() && model.search.beam == 1 && !settings_.gave("beam")) model.search.beam = 4;
    check_demands(model, demands);
    from_flags([&] { codec_of(Access::state(model), model.vocabulary, model.text); });  // which checks a chat template
    answer(model, demands);
  }

 private:
  void declare_text(CLI::App& command) {
    settings_.add_switch(command, "--truncate", "Cut a source that is too long for the model, rather than report it",
                         {"truncate=true"});
    settings_
        .add_switch(command, "--split", "Translate sentence by sentence (default: if the model translates)",
                    {"split=sentences"})
        ->excludes(settings_.add_switch(command, "--no-split",
                                        "Give the model each line as it is, as transformers does",
                                        {"split=never", "carry=false"}));
  }

  void declare_prompts(CLI::App& command) {
    const char* group = "Language models";
    settings_.add_switch(command, "--chat", "Answer each line as a user's message", {"chat=true"})->group(group);
    settings_.add(command, "--system", "Chat, with this system message", {"chat=true"})
        ->type_name("TEXT")
        ->group(group);
    settings_.add_switch(command, "--no-echo", "Write the new text without its prompt", {"echo=false"})->group(group);
  }

  void declare_demands(CLI::App& command) {
    const char* group = "Prefixes and required terms";
    command
        .add_option("--prefix", prefix_, "For T5 the same as --source-prefix, and for other models as --output-prefix")
        ->group(group);
    command.add_option("--output-prefix", demands_.prefix, "Every output starts with this")
        ->group(group)
        ->excludes(
            command.add_option("--prefix-file", demands_.prefix_file, "An output prefix for each line, one on a line")
                ->group(group));
    command.add_option("--require", demands_.terms, "Every output holds this; may be repeated")
        ->group(group)
        ->allow_extra_args(false);
    command.add_option("--require-file", demands_.terms_file, "Terms for each line, with tabs between them")
        ->group(group);
  }

  /// What T5 calls a prefix is the name of its task, before the source.
  void place_prefix(AnyModel& model, Demands& demands) const {
    if (model.vocabulary.family() == Subwords::t5) {
      std::string& prefix = model.text.source_prefix;
      require(prefix.empty(), "--prefix would replace the source prefix \"", prefix,
              "\". Say --source-prefix for that, or --output-prefix");
      prefix = prefix_;
    } else {
      require(demands.prefix.empty() && demands.prefix_file.empty(),
              "--prefix excludes --output-prefix and --prefix-file for this model");
      demands.prefix = prefix_;
    }
  }

  bool has_terms() const { return !demands_.terms.empty() || !demands_.terms_file.empty(); }

  void check_demands(const AnyModel& model, const Demands& demands) const {
    const bool any = has_terms() || !demands.prefix.empty() || !demands.prefix_file.empty();
    from_flags([&] {
      require(!any || model.objective() != Objective::cmlm, "this is ", in_words(Objective::cmlm),
              ", but --prefix and --require need an autoregressive one");
      require(!any || !model.formats().tree_targets, "this is a parser, so it takes no --prefix or --require");
      if (model.formats().tree_targets) check_for_parser(model.search);
      const std::string typed = model.text.source_prefix + ' ' + demands.prefix + ' ' + join_words(demands.terms);
      require(valid_utf8_size(typed) == typed.size(), "--prefix and --require must be UTF-8");
      require(!has_terms() || !model.search.sample, "--require needs a beam search, not sampling; add --beam");
      const std::vector files{file_, demands.prefix_file, demands.terms_file};
      require(std::ranges::count(files, "-") <= 1, "stdin can hold only one of the files");
    });
  }

  /// T5 does what the first words of a line tell it, and without them gives half a translation or none.
  static bool lacks_task(const AnyModel& model, const std::vector<Query>& batch) {
    const auto names_none = [](const Query& query) {
      return !is_blank(query.text) && query.text.substr(0, 64).find(':') == std::string::npos;
    };
    const bool is_undecided =
        model.text.source_prefix.empty() && !model.tasks.empty() && model.text.split == Split::automatic;
    return is_undecided && model.vocabulary.family() == Subwords::t5 && std::ranges::any_of(batch, names_none);
  }

  /// A line that is streamed shares no batch, so a long input is streamed only to someone who is watching.
  bool streams(const AnyModel& model, std::size_t lines) const {
    constexpr std::size_t few_lines = 16;
    if (model.objective() != Objective::lm || json_ || !model.search.follows_one_output()) return false;
    return output_ == "-" && (lines <= few_lines || is_terminal(stdout));
  }

  static std::vector<Translation> stream(const AnyModel& model, Query query, GenerateOutput& output) {
    query.on_text = [&](std::string_view piece) { return output.write_piece(piece); };
    std::vector<Translation> list = std::move(model.translate_n_best({&query, 1}).front());
    output.write_piece("\n");
    output.finish();
    return list;
  }

  void answer(const AnyModel& model, const Demands& demands) const {
    QueryReader input(file_, input_, model.formats(), demands);
    GenerateOutput output(output_, json_, model.search.n_best > 1);
    const std::int64_t total = is_terminal(stderr) && !is_pipe(file_) ? count_lines(file_, input_.options()) : 0;
    GenerateReport report(model, input_name(file_), total);
    bool may_lack_task = task_.empty();
    // Larger batches sort better by length, and smaller ones move the bar.
    const std::size_t most = total > 0 ? std::max<std::size_t>(256, 8 * model.search.batch_size) : 2048;
    for (std::vector<Query> batch = input.next_batch(most); !batch.empty(); batch = input.next_batch(most)) {
      if (may_lack_task && lacks_task(model, batch)) {
        may_lack_task = false;
        report.erase_progress();
        print_note(concat(model_, ": no task is given. Choose one with --task: ", task_names(model.tasks),
                          ". Or begin each line with an instruction, as --source-prefix does"));
      }
      if (streams(model, batch.size())) {
        report.erase_progress();
        for (std::size_t i = 0; i < batch.size(); ++i)
          report.add(input.line(i), batch[i], stream(model, batch[i], output));
        continue;
      }
      const auto lists = model.translate_n_best(batch);
      report.erase_progress();
      for (std::size_t i = 0; i < batch.size(); ++i) report.add(input.line(i), batch[i], lists[i]);
      output.write(batch, lists);
      report.draw_progress(input.line(batch.size() - 1));
    }
    output.finish();
    report.print_totals();
    if (output_ != "-") report.print_speed(output_);
    report.require_all_whole();
  }

  std::string model_;
  std::string file_ = "-";
  std::string output_ = "-";
  std::string task_;
  std::string prefix_;
  InputFlags input_;
  SettingFlags settings_;
  WordFlags words_;
  Demands demands_;
  bool json_ = false;
};

}  // namespace maskattn::detail::cli
