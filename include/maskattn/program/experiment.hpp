// `maskattn experiment`: turns flags and a plan into variants, and prints their table.
#pragma once

#include <algorithm>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/metrics/chrf.hpp"
#include "maskattn/metrics/rouge.hpp"
#include "maskattn/pipeline/experiment.hpp"
#include "maskattn/program/device_flags.hpp"
#include "maskattn/program/input_flags.hpp"
#include "maskattn/program/metric_flags.hpp"
#include "maskattn/program/progress_display.hpp"
#include "maskattn/program/recipe_flags.hpp"
#include "maskattn/program/stop_signals.hpp"

namespace maskattn::detail::cli {

inline constexpr const char* variant_help =
    "A stack, settings, or both, as in 'c5 ffn_dim=512'. Each replaces the same one among the flags. It may also give "
    "name=, seeds=, preset= and cross=. The first is the baseline";

class RunExperiment {
 public:
  void declare(CLI::App& command) {
    const auto corpus = [&](const std::string& flag, CorpusPaths& paths, const char* help) {
      command.add_option(flag + "src", paths.source, help)->type_name("FILE");
      command.add_option(flag + "tgt", paths.target, "Their targets")->type_name("FILE");
      command.add_option(flag + "data", paths.table, "Both in one TSV, CSV or JSON file")->type_name("FILE");
    };
    command.add_option("VARIANT", variants_, variant_help);
    command.add_option("--plan", plan_, "A JSON object of variants by name, which come first; each is one of settings")
        ->type_name("FILE");
    corpus("--", training_, "Source sentences, one on each line");
    corpus("--valid-", validation_, "Sources for validation");
    corpus("--test-", test_, "Sources to score the models on (default: those for validation)");
    input_.add_encoding(command);
    input_.add_source_format(command);
    input_.add_table(command, "--src-column", "--tgt-column");
    command.add_option("--out", out_, "Keeps every run, so that the same command goes on where it stopped")
        ->type_name("DIR")
        ->required();
    command.add_option("--seeds", seeds_, "Runs of each variant, with seeds that count up from --seed")
        ->type_name("N")
        ->capture_default_str();
    command.add_option("--metric", metric_, "ROUGE is the F1, with stemming")
        ->check(CLI::IsMember({"bleu", "chrf", "rouge1", "rouge2", "rougeL"}))
        ->capture_default_str();
    metric_flags_.add_tokenize(command);
    metric_flags_.add_lowercase(command);
    command.add_flag("--report", report_only_, "Train nothing; show the runs that have finished");
    command.add_flag("--json", json_, "Print one JSON object in place of the table");
    recipe_.declare(command);
  }

  void run(DeviceFlags& device) const {
    device.check_trains();
    Experiment experiment{.variants = variants(device.chosen()),
                          .out = out_,
                          .init = recipe_.init(),
                          .metric = metric(),
                          .report_only = report_only_};
    add_text(experiment, device.chosen().sublayers);
    StopSignals signals;
    experiment.should_stop = [&] { return signals.received() != 0; };

    const ExperimentReport report = [&] {
      ProgressDisplay display;
      display.follow(experiment);
      return experiment_on(device.open(), experiment);
    }();
    std::cout << (json_ ? json_text(report) : concat(report)) << std::flush;
    if (report.stopped) {
      print_note("stopped. The same command goes on from here");
      throw Stopped{signals.received()};
    }
    if (report.failures.empty()) return;
    fail(report.failures.size(), report.failures.size() == 1 ? " run failed: " : " runs failed, first ",
         report.failures.front());
  }

 private:
  using Changes = std::vector<std::pair<std::string, std::string>>;

  static Changes changes_in(const std::string& text) {
    Changes changes;
    for (const std::string_view word : split_words(text)) {
      const std::size_t equals = word.find('=');
      changes.emplace_back(equals == std::string_view::npos ? "stack" : word.substr(0, equals),
                           word.substr(equals + 1));
      if (std::ranges::count(changes, changes.back().first, &Changes::value_type::first) == 1) continue;
      throw UsageError(concat("variant '", text, "': gives ", changes.back().first, " twice. A stack has no spaces"));
    }
    return changes;
  }

  Changes changes_in(const std::string& name, const Json& settings) const {
    require(settings.is_object(), plan_, ": variant '", name, "' is ", shown(settings),
            R"(, but must be an object, as in {"stack": "san,ffn"})");
    Changes changes;
    for (const auto& item : settings.items()) {
      std::string value = item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
      if (item.value().is_number() && value.ends_with(".0")) value.resize(value.size() - 2);
      changes.emplace_back(item.key(), std::move(value));
    }
    return changes;
  }

  Variant variant(const ProgramDevice& device, RecipeFlags flags, const std::string& name,
                  const Changes& changes) const {
    Variant made{.name = name, .seeds = seeds_};
    try {
      const auto gives = [&](const char* key) {
        return std::ranges::count(changes, key, &Changes::value_type::first) > 0;
      };
      require(!gives("steps") || !gives("epochs"), "give steps or epochs, not both");
      for (const auto& [key, value] : changes) {
        if (key == "name") {
          made.name = value;
        } else if (key == "seeds") {
          require(whole_number(value).has_value(), "seeds is '", value, "', but must be a whole number");
          made.seeds = *whole_number(value);
        } else {
          flags.vary(key, value);
        }
      }
    } catch (const Error& error) {
      throw UsageError(concat("variant '", name, "': ", error.what()));
    }
    try {
      made.recipe = flags.recipe(device);
    } catch (const UsageError& error) {
      throw UsageError(concat("variant '", name, "': ", error.what()));
    }
    return made;
  }

  std::vector<Variant> variants(const ProgramDevice& device) const {
    const RecipeFlags flags = recipe_.with_config(input_.options());
    const Json plan = plan_.empty() ? Json::object() : read_json_object(plan_, input_.options(), RepeatedKeys::refuse);
    std::vector<Variant> all;
    for (const auto& item : plan.items()) {
      all.push_back(variant(device, flags, item.key(), changes_in(item.key(), item.value())));
    }
    for (const std::string& text : variants_) all.push_back(variant(device, flags, text, changes_in(text)));
    if (all.empty()) throw UsageError("give the variants to compare, as in: san,ffn dman,san,ffn");
    from_flags([&] { check_variants(all); });
    return all;
  }

  void add_text(Experiment& experiment, const SublayerTable& known) const {
    if (validation_.empty() && test_.empty())
      throw UsageError("give --valid-src or --test-src, to score the models on");
    const TextFormats expected{
        std::ranges::any_of(experiment.variants,
                            [&](const Variant& each) { return known.needs(each.recipe.model.stack).tree; }),
        recipe_.trains_parser()};
    experiment.training = input_.corpus(training_, "--", false, expected);
    if (!validation_.empty()) experiment.validation = input_.corpus(validation_, "--valid-", false, expected);
    if (!test_.empty()) experiment.test = input_.corpus(test_, "--test-", false, expected);
    int tables = 0;
    int from_stdin = 0;
    for (const CorpusFiles* files : {&experiment.training, &experiment.validation, &experiment.test}) {
      tables += files->table.empty() ? 0 : 1;
      for (const auto& path : {files->source, files->target, files->table}) from_stdin += path == "-" ? 1 : 0;
    }
    input_.check_used(tables > 0);
    if (from_stdin > 1) throw UsageError("stdin can hold only one of the files");
  }

  Metric metric() const {
    using Lines = Metric::Lines;
    if (metric_ == "bleu") {
      // The table has no room for a signature, but the tokenizer may be the references' choice.
      return {"BLEU",
              [options = metric_flags_.bleu(), said = std::make_shared<bool>()](const Lines& out, const Lines& ref) {
                const BleuScore bleu = corpus_bleu(out, {ref}, options);
                if (!std::exchange(*said, true)) print_note("scored as BLEU|" + bleu.signature);
                return bleu.statistics;
              }};
    }
    if (!metric_flags_.tokenize.empty()) throw UsageError("--tokenize is for BLEU, not " + metric_);
    if (metric_ == "chrf") {
      const ChrfOptions options{.lowercase = metric_flags_.lowercase};
      return {"chrF", [=](const Lines& out, const Lines& ref) { return corpus_chrf(out, {ref}, options).statistics; }};
    }
    return {concat("ROUGE-", metric_.back()), [kind = metric_.back()](const Lines& out, const Lines& ref) {
              const RougeScore rouge = corpus_rouge(out, {ref}, {.stem = true});
              return (kind == '1' ? rouge.rouge_1 : kind == '2' ? rouge.rouge_2 : rouge.rouge_l).statistics;
            }};
  }

  std::vector<std::string> variants_;
  std::string plan_;
  CorpusPaths training_;
  CorpusPaths validation_;
  CorpusPaths test_;
  InputFlags input_;
  RecipeFlags recipe_;
  std::string out_;
  Index seeds_ = 1;
  std::string metric_ = "bleu";
  MetricFlags metric_flags_;
  bool report_only_ = false;
  bool json_ = false;
};

}  // namespace maskattn::detail::cli
