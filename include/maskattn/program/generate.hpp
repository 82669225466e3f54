// `maskattn generate`: translates, summarises, parses or continues lines as they arrive.
#pragma once

#include <algorithm>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "maskattn/pipeline/recipe.hpp"
#include "maskattn/program/device_flags.hpp"
#include "maskattn/program/flags.hpp"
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
    input_.add_encoding(command);
    input_.add_source_format(command);
    input_.add_table(command, "--src-column,--column", nullptr);
    command.add_option("--task", task_, "Use the prefix and search that a pretrained model has under this name")
        ->type_name("NAME");
    settings_.add_set(command);
    settings_.add(command, "--source-prefix", "Put this before every source")->type_name("TEXT");
    settings_.add(command, "--max-length", "Most output tokens, with the end token");
    settings_.add(command, "--min-length", "Fewest output tokens");
    settings_.add(command, "--max-source-length", "Cut longer sources to this many tokens, with a warning");
    settings_.add(command, "--n-best", "Outputs for each sentence, as its number, a score and the text");
    settings_.add(command, "--batch-size", "Sentences decoded together");
    command.add_flag("--json", json_, "One JSON object for each sentence, with its score");
    add_search_flags(command, settings_);
    declare_demands(command);
    Recipe tiny;
    command.footer("Settings for --set. A model brings its own values; these are tiny's:\n" +
                   list_settings(UseOptions{tiny.search, tiny.text}));
  }

  void run(DeviceFlags& device) const {
    AnyModel model = device.load(model_);
    Demands demands = demands_;
    from_flags([&] {
      if (!task_.empty()) model.use_task(task_);
    });
    apply_settings(settings_, model);
    if (settings_.gave("sample_seed") && !model.search.sample) {
      throw UsageError("a seed has no effect on a beam search; add --sample, or leave it out");
    }
    if (!prefix_.empty()) from_flags([&] { place_prefix(model, demands); });
    // A beam of 1 has no place for an output that is on its way to a term.
    if (has_terms() && model.search.beam == 1 && !settings_.gave("beam")) model.search.beam = 4;
    check_demands(model, demands);
    QueryReader input(file_, input_, model.formats(), demands);
    for (std::vector<Query> batch = input.next_batch(); !batch.empty(); batch = input.next_batch()) {
      const auto lists = model.translate_n_best(batch);
      for (std::size_t i = 0; i < batch.size(); ++i) {
        warn(input.place(i), lists[i], model.objective());
        print(batch[i], lists[i], model.search.n_best > 1);
      }
      if (!std::cout.flush()) return;  // the caller reports it
    }
  }

 private:
  void declare_demands(CLI::App& command) {
    const char* group = "Prefixes and required terms";
    command
        .add_option("--prefix", prefix_, "For T5 the same as --source-prefix, and for other models as --output-prefix")
        ->group(group);
    command.add_option("--output-prefix", demands_.prefix, "Every output starts with this")
        ->group(group)
        ->excludes(
            command
                .add_option("--prefix-file", demands_.prefix_file, "An output prefix for each sentence, one on a line")
                ->group(group));
    command.add_option("--require", demands_.terms, "Every output holds this; may be repeated")
        ->group(group)
        ->allow_extra_args(false);
    command.add_option("--require-file", demands_.terms_file, "Terms for each sentence, with tabs between them")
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

  static void warn(const std::string& place, std::span<const Translation> list, Objective objective) {
    const auto say = [&](const auto&... parts) { std::cerr << concat(place, ": ", parts..., '\n'); };
    const Translation& best = list.front();
    if (best.dropped_tokens > 0) {
      say("too long; left out its ", objective == Objective::lm ? "first " : "last ", best.dropped_tokens, " tokens");
    }
    const auto cut = std::ranges::find_if(list, [](const Translation& t) { return t.hypothesis.truncated; });
    if (cut != list.end() && objective == Objective::cmlm) {
      say("the output's likeliest length is above its limit");
    } else if (cut != list.end()) {
      say("an output was cut at its limit of ", cut->hypothesis.tokens.size() + 1, " tokens");
    }
    for (const std::string& term : best.missing_terms) say("the output lacks the required term \"", term, '"');
  }

  static Json as_json(const Translation& result) {
    Json object{{"text", result.text},
                {"score", result.hypothesis.score},
                {"log_probability", result.hypothesis.log_probability},
                {"truncated", result.hypothesis.truncated || result.dropped_tokens > 0},
                {"ids", result.hypothesis.tokens}};
    if (!result.missing_terms.empty()) object["missing_terms"] = result.missing_terms;
    return object;
  }

  void print(const Query& query, std::span<const Translation> list, bool several) const {
    if (json_) {
      Json object = as_json(list.front());
      for (const Translation& each : several ? list : list.first(0)) object["n_best"].push_back(as_json(each));
      std::cout << object.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
      return;
    }
    for (const Translation& each : list) {
      if (several) std::cout << query.id.value_or(0) << '\t' << each.hypothesis.score << '\t';
      std::cout << each.text << '\n';
    }
  }

  std::string model_;
  std::string file_ = "-";
  std::string task_;
  std::string prefix_;
  InputFlags input_;
  SettingFlags settings_;
  Demands demands_;
  bool json_ = false;
};

}  // namespace maskattn::detail::cli
