// `maskattn score`: compares output with references.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/metric_flags.hpp"
#include "maskattn/program/score_report.hpp"
#include "maskattn/program/scored_text.hpp"

namespace maskattn::detail::cli {

/// The flags of every metric, and a function for each.
struct Score {
  std::vector<std::string> references;
  std::string file = "-";
  std::string against;
  InputFlags input;
  bool confidence = false;
  BootstrapOptions bootstrap;
  bool json = false;

  MetricFlags metric;
  int word_order = 0;
  RougeOptions rouge_options;
  std::string sentence_separator = "<n>";

  void bleu() const {
    const ScoredText text(outputs(), references, input);
    print([&](std::size_t i) { return report_of(corpus_bleu(text.outputs[i], text.references, metric.bleu())); });
  }

  void chrf() const {
    const ScoredText text(outputs(), references, input);
    print([&](std::size_t i) {
      return report_of(corpus_chrf(text.outputs[i], text.references, {word_order, metric.lowercase}));
    });
  }

  void rouge() const {
    ScoredText text(outputs(), references, input);
    for (auto& summaries : text.outputs) add_newlines(summaries);
    for (auto& summaries : text.references) add_newlines(summaries);
    print([&](std::size_t i) { return report_of(corpus_rouge(text.outputs[i], text.references, rouge_options)); });
  }

  void brackets() const {
    if (references.size() > 1) throw UsageError("brackets takes one --ref, since a sentence has one gold tree");
    const Treebank gold = read_trees(references.front(), input.options());
    print([&](std::size_t i) {
      return report_of(corpus_brackets(read_trees(outputs()[i], output_options(outputs()[i], input)), gold));
    });
  }

  /// `follows_reference` is whether FILE came right after a reference.
  void check_inputs(bool follows_reference) const {
    const auto from_stdin = std::ranges::count(references, "-") + std::ranges::count(outputs(), "-");
    if (from_stdin > 1) throw UsageError("stdin can hold only one of the files");
    if (from_stdin == 0 && follows_reference && file != "/dev/stdin") check_unread_stdin();
  }

 private:
  std::vector<std::string> outputs() const { return against.empty() ? std::vector{file} : std::vector{file, against}; }

  /// In `--ref a b < output`, b is meant as a reference. But stdin may be the caller's own, as in a shell's loop: a
  /// file that it has begun to read, a pipe that it shares, or one that stays empty.
  void check_unread_stdin() const {
    const std::string advice =
        concat(file, " is taken for the output, so stdin is not read. If it is a reference, write --ref ", file,
               "; if not, put it before --ref");
    std::error_code ignored;
    const std::filesystem::file_status status = std::filesystem::status("/dev/stdin", ignored);
    const bool is_fresh_file = is_regular_file(status) && std::ftell(stdin) == 0;
    if (!is_fifo(status) && !is_fresh_file) return;
    InputFile unread = InputFile::standard_input();
    constexpr int patience = 1000;  // milliseconds
    const bool is_shared = is_fifo(status) && os::shares_input_with_parent();
    if (is_shared || !unread.readable(patience)) return print_note(advice);
    if (std::string bytes; unread.read_some(bytes)) throw UsageError(advice);
  }

  void add_newlines(std::vector<std::string>& summaries) const {
    if (sentence_separator.empty()) return;
    for (std::string& summary : summaries) summary = replace_all(summary, sentence_separator, "\n");
  }

  /// `score` takes the number of one of the `outputs`.
  void print(const std::function<ScoreReport(std::size_t)>& score) const {
    const auto score_and_warn = [&](std::size_t i) {
      ScoreReport report = score(i);
      if (!report.note.empty()) print_note(input_name(outputs()[i]) + ": " + report.note);
      return report;
    };
    ScoreReport report = score_and_warn(0);
    if (!against.empty()) {
      const ScoreReport baseline = score_and_warn(1);
      for (std::size_t m = 0; m < report.measures.size(); ++m) {
        const auto& measure = report.measures[m];
        add_comparison(report, measure,
                       paired_bootstrap(measure.statistics, baseline.measures[m].statistics, bootstrap));
      }
    } else if (confidence) {
      for (const auto& measure : report.measures) {
        add_interval(report, measure, confidence_interval(measure.statistics, bootstrap));
      }
    }
    std::cout << (json ? report.json.dump() : report.text) << '\n';
  }
};

inline bool file_follows_reference(const CLI::App& command) {
  const auto& order = command.parse_order();
  return std::ranges::adjacent_find(order, [](const CLI::Option* first, const CLI::Option* second) {
           return first->check_lname("ref") && second->get_positional();
         }) != order.end();
}

/// Adds a subcommand for each metric. The one that is chosen sets `action`.
inline void add_metrics(CLI::App& score, std::function<void()>& action) {
  const auto flags = std::make_shared<Score>();
  const auto add_metric = [&](const char* name, const char* help, void (Score::*metric)() const) {
    CLI::App* command = score.add_subcommand(name, help);
    command->callback([&action, flags, metric, command] {
      action = [flags, metric, follows_reference = file_follows_reference(*command)] {
        flags->check_inputs(follows_reference);
        std::invoke(metric, *flags);
      };
    });
    command->add_option("FILE", flags->file, "The output to score (default: stdin)");
    command->add_option("--ref", flags->references)
        ->description(metric == &Score::brackets ? "The gold trees" : "References; repeat the flag for each file")
        ->type_name("FILE")
        ->required()
        ->allow_extra_args(false);
    flags->input.add_encoding(*command);
    if (metric != &Score::brackets) flags->input.add_table(*command, "--column", "--ref-column");
    command->add_flag("--confidence", flags->confidence, "Add a 95% confidence interval");
    command->add_option("--against", flags->against, "A baseline's output, for a paired bootstrap test")
        ->type_name("FILE")
        ->check([](const std::string& value) { return value.empty() ? "must not be empty" : ""; });
    command->add_option("--resamples", flags->bootstrap.resamples, "Of the bootstrap")
        ->type_name("N")
        ->check(CLI::Range(1, 10'000'000).description(""))
        ->capture_default_str();
    command->add_option("--seed", flags->bootstrap.seed, "Of the bootstrap")->type_name("N")->capture_default_str();
    command->add_flag("--json", flags->json, "One JSON object");
    return command;
  };

  CLI::App* bleu = add_metric("bleu", "Corpus BLEU, as sacreBLEU computes it", &Score::bleu);
  flags->metric.add_tokenize(*bleu);
  flags->metric.add_lowercase(*bleu);

  CLI::App* chrf = add_metric("chrf", "Character n-gram F-score, as sacreBLEU computes it", &Score::chrf);
  flags->metric.add_lowercase(*chrf);
  chrf->add_option("--word-order", flags->word_order, "The longest word n-grams; 2 gives chrF++")
      ->type_name("N")
      ->check(CLI::Range(0, chrf_word_orders).description(""))
      ->capture_default_str();

  CLI::App* rouge = add_metric("rouge", "ROUGE-1, -2, -L and -Lsum, in any script", &Score::rouge);
  rouge->add_flag("--stem", flags->rouge_options.stem, "Compare the stems of English words");
  rouge->add_flag("--unicode,!--ascii", flags->rouge_options.unicode,
                  "Keep the letters of every script (default), or only a-z as rouge-score does");
  rouge->add_option("--sentence-separator", flags->sentence_separator, "What ends a sentence within a line, for Lsum")
      ->capture_default_str();
  rouge->add_flag_function(
      "--split-sentences,!--no-split-sentences",
      [options = &flags->rouge_options](std::int64_t sign) { options->split_sentences = sign > 0; },
      "End one at every . ! or ? beside a space too, or only at the separator as rouge-score does. Default: find them "
      "in lines without a separator");

  add_metric("brackets", "F1 of labelled brackets, by the conventions of EVALB", &Score::brackets);
}

}  // namespace maskattn::detail::cli
