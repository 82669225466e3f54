// `maskattn score pairs`, `perplexity` and `locality`: what a model makes of given text.
#pragma once

#include <cmath>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "maskattn/program/generate.hpp"

namespace maskattn::detail::cli {

/// The flags of a measure of pairs.
class PairMeasure {
 public:
  void declare(CLI::App& command) {
    command.add_option("MODEL", model_, model_help)->required();
    command.add_option("--src", paths_.source, "Sources, one on each line. A parser's trees need none")
        ->type_name("FILE");
    command.add_option("--tgt", paths_.target, "Their targets")->type_name("FILE");
    command.add_option("--data", paths_.table, "Both in one TSV, CSV or JSON Lines file")->type_name("FILE");
    input_.add_encoding(command);
    input_.add_source_format(command);
    input_.add_table(command, "--src-column", "--tgt-column");
    settings_.add_set(command);
    settings_.add(command, "--source-prefix", "Put this before every source")->type_name("TEXT");
    command.add_flag("--json", json_, "Print JSON");
  }

 protected:
  /// Calls `measure(model, examples)`.
  void with_examples(DeviceFlags& device, const auto& measure) const {
    AnyModel model = device.load(model_);
    apply_settings(settings_, model);
    CorpusFiles files = input_.corpus(paths_, "--", false, model.formats());
    files.formats.tree_targets = model.formats().tree_targets;  // whatever the file's name says
    input_.check_used(!files.table.empty());
    const ParallelText pairs = read_corpus(files, print_note);
    require(!pairs.sources.empty(), pairs.name(), ": there are no pairs to score");
    measure(model, model.examples(pairs, print_note));
  }

  bool json() const { return json_; }

 private:
  std::string model_;
  CorpusPaths paths_;
  InputFlags input_;
  SettingFlags settings_;
  bool json_ = false;
};

struct ScorePairs : PairMeasure {
  void run(DeviceFlags& device) const {
    with_examples(device, [&](const AnyModel& model, const std::vector<Example>& examples) {
      for (const PairScore& pair : model.score_pairs(examples)) {
        const Json all{{"score", pair.score}, {"log_probability", pair.log_probability}, {"tokens", pair.tokens}};
        std::cout << (json() ? all : Json(pair.log_probability)) << '\n';
      }
    });
  }
};

struct ScoreLocality : PairMeasure {
  void run(DeviceFlags& device) const {
    with_examples(device, [&](const AnyModel& model, const std::vector<Example>& examples) {
      const double bits = model.locality_entropy(examples);
      std::cout << (json() ? Json{{"locality_entropy", bits}}.dump() : concat("locality entropy = ", bits, " bits"))
                << '\n';
    });
  }
};

class ScorePerplexity {
 public:
  void declare(CLI::App& command) {
    command.add_option("MODEL", model_, "A language model's folder")->required();
    command.add_option("FILE", file_, "The text (default: stdin)");
    input_.add_encoding(command);
    input_.add_source_format(command);
    input_.add_table(command, "--src-column,--column", nullptr);
    settings_.add(command, "--context", "Tokens in a block (default: as in training)");
    command.add_flag("--json", json_, "One JSON object");
  }

  void run(DeviceFlags& device) const {
    AnyModel model = device.load(model_);
    require(model.objective() == Objective::lm, model_, ": this is ", in_words(model.objective()),
            ", but perplexity is for a language model");
    apply_settings(settings_, model);
    const ParallelText text = read_corpus(input_.corpus({file_, "", ""}, "--", true, {}), print_note);
    const std::vector<Example> blocks = model.examples(text, print_note);
    double tokens = 0;
    for (const Example& block : blocks) tokens += static_cast<double>(block.target.size());
    double words = 0;  // a line's end counts as one
    for (const std::string& line : text.sources)
      words += is_blank(line) ? 0 : static_cast<double>(split_words(line).size() + 1);

    const double loss = model.evaluate(blocks);
    const double by_word = std::exp(loss * tokens / words);
    if (json_) {
      std::cout << Json{{"perplexity", std::exp(loss)},
                        {"word_perplexity", by_word},
                        {"loss", loss},
                        {"tokens", std::llround(tokens)}}
                << '\n';
    } else {
      std::cout << "perplexity = " << std::exp(loss) << " by token, " << by_word << " by word (" << std::llround(tokens)
                << " tokens)\n";
    }
  }

 private:
  std::string model_;
  std::string file_ = "-";
  InputFlags input_;
  SettingFlags settings_;
  bool json_ = false;
};

}  // namespace maskattn::detail::cli
