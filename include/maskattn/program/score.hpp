// `maskattn score`: compares output with references.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstddef>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/input_flags.hpp"
#include "maskattn/program/score_report.hpp"

namespace maskattn::detail::cli {

/// Reference files, read once for all the systems, since any of them may be a pipe.
struct ReferenceLines {
  std::vector<std::string> paths;
  InputFlags input;
  std::vector<std::vector<std::string>> lines;

  ReferenceLines(std::vector<std::string> files, InputFlags flags) : paths(std::move(files)), input(std::move(flags)) {
    for (const std::string& path : paths) lines.push_back(read(path, TextSide::target));
  }

  std::vector<std::string> read(const std::string& path, TextSide side) const {
    SentenceReader reader(path, input.table_of(path, side), input.options());
    std::vector<std::string> all;
    while (auto sentence = reader.next()) all.push_back(std::move(*sentence));
    return all;
  }

  std::vector<std::string> read_system(const std::string& file) const {
    std::vector<std::string> hypotheses = read(file, TextSide::source);
    for (std::size_t r = 0; r < lines.size(); ++r) {
      require(lines[r].size() == hypotheses.size(), "line counts differ: ", input_name(file), " has ",
              hypotheses.size(), " and ", input_name(paths[r]), " has ", lines[r].size(),
              "; each hypothesis needs one reference");
    }
    require(!hypotheses.empty(), input_name(file), ": is empty, so there is nothing to score");
    return hypotheses;
  }
};

/// The flags of every metric, and a function for each.
struct Score {
  std::vector<std::string> references;
  std::string file = "-";
  std::string against;
  InputFlags input;
  bool confidence = false;
  BootstrapOptions bootstrap;
  bool json = false;

  std::string tokenize = "13a";
  ChrfOptions chrf_options;
  RougeOptions rouge_options;
  std::string sentence_separator = "<n>";

  void bleu() const {
    const ReferenceLines wanted(references, input);
    const BleuOptions options{tokenize == "none" ? BleuTokenizer::none : BleuTokenizer::v13a};
    print([&](const std::string& path) {
      return report_of(corpus_bleu(wanted.read_system(path), wanted.lines, options));
    });
  }

  void chrf() const {
    const ReferenceLines wanted(references, input);
    print([&](const std::string& path) {
      return report_of(corpus_chrf(wanted.read_system(path), wanted.lines, chrf_options));
    });
  }

  void rouge() const {
    ReferenceLines wanted(references, input);
    for (auto& lines : wanted.lines) lines = with_newlines(std::move(lines));
    print([&](const std::string& path) {
      return report_of(corpus_rouge(with_newlines(wanted.read_system(path)), wanted.lines, rouge_options));
    });
  }

  void brackets() const {
    if (references.size() > 1) throw UsageError("brackets takes one --ref, since a sentence has one gold tree");
    const Treebank gold = read_trees(references.front(), input.options());
    print([&](const std::string& path) { return report_of(corpus_brackets(read_trees(path, input.options()), gold)); });
  }

  void check_inputs() const {
    if (std::ranges::count(references, "-") + (file == "-" ? 1 : 0) + (against == "-" ? 1 : 0) > 1) {
      throw UsageError("stdin can hold only one of the files");
    }
  }

 private:
  std::vector<std::string> with_newlines(std::vector<std::string> summaries) const {
    if (sentence_separator.empty()) return summaries;
    for (std::string& summary : summaries) summary = replace_all(summary, sentence_separator, "\n");
    return summaries;
  }

  void print(const std::function<ScoreReport(const std::string&)>& score_file) const {
    const auto score_and_warn = [&](const std::string& path) {
      ScoreReport report = score_file(path);
      if (!report.note.empty()) std::cerr << input_name(path) << ": " << report.note << '\n';
      return report;
    };
    ScoreReport report = score_and_warn(file);
    if (!against.empty()) {
      const ScoreReport baseline = score_and_warn(against);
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

/// Adds a subcommand for each metric. The one that is chosen sets `action`.
inline void add_metrics(CLI::App& score, std::function<void()>& action) {
  const auto flags = std::make_shared<Score>();
  const auto add_metric = [&](const char* name, const char* help, void (Score::*metric)() const) {
    CLI::App* command = score.add_subcommand(name, help)->callback([&action, flags, metric] {
      action = [flags, metric] {
        flags->check_inputs();
        std::invoke(metric, *flags);
      };
    });
    command->add_option("FILE", flags->file, "The output to score (default: stdin)");
    command->add_option("--ref", flags->references)
        ->description(metric == &Score::brackets ? "The gold trees" : "References; may be repeated")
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

  add_metric("bleu", "Corpus BLEU, as sacreBLEU computes it", &Score::bleu)
      ->add_option("--tokenize", flags->tokenize, "none is for text that is tokenised already")
      ->check(CLI::IsMember({"13a", "none"}))
      ->capture_default_str();

  add_metric("chrf", "Character n-gram F-score, as sacreBLEU computes it", &Score::chrf)
      ->add_option("--word-order", flags->chrf_options.word_order, "The longest word n-grams; 2 gives chrF++")
      ->type_name("N")
      ->check(CLI::Range(0, chrf_word_orders).description(""))
      ->capture_default_str();

  CLI::App* rouge = add_metric("rouge", "ROUGE-1, -2, -L and -Lsum, as rouge-score computes them", &Score::rouge);
  rouge->add_flag("--stem", flags->rouge_options.stem, "Compare the stems of English words");
  rouge->add_flag("--unicode", flags->rouge_options.unicode, "Keep the letters of every script, not only a-z");
  rouge->add_option("--sentence-separator", flags->sentence_separator, "What ends a sentence within a line, for Lsum")
      ->capture_default_str();
  rouge->add_flag("--split-sentences", flags->rouge_options.split_sentences, "End one at . ! or ? beside a space too");

  add_metric("brackets", "F1 of labelled brackets, by the conventions of EVALB", &Score::brackets);
}

}  // namespace maskattn::detail::cli
