// Trains a list of recipes, each with several seeds, and compares their outputs on one test set.
#pragma once

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <system_error>
#include <vector>

#include "maskattn/metrics/bleu.hpp"
#include "maskattn/pipeline/experiment_report.hpp"
#include "maskattn/pipeline/run.hpp"

namespace maskattn {

struct Variant {
  std::string name{};
  Recipe recipe{};
  Index seeds = 1;  ///< They count up from the recipe's own.
};

struct Metric {
  using Lines = std::vector<std::string>;

  std::string name = "BLEU";
  std::function<SegmentStatistics(const Lines& outputs, const Lines& references)> count =
      [](const Lines& outputs, const Lines& references) { return corpus_bleu(outputs, {references}).statistics; };
};

struct Experiment {
  std::vector<Variant> variants{};  ///< The first is the baseline.
  CorpusFiles training{};
  CorpusFiles validation{};
  CorpusFiles test{};            ///< Without one the validation set is scored, as it should be to choose settings.
  std::filesystem::path out{};   ///< Gets a model's folder for each run. Whatever is finished there is not done again.
  std::filesystem::path init{};  ///< For every run, as in `TrainingRun`.
  Metric metric{};
  bool report_only = false;  ///< Train nothing, and report on the runs that have finished.

  // As in `TrainingRun`.
  std::function<void(const std::string&)> on_note = [](const std::string& /*fact or warning*/) {};
  std::function<void(const Progress&)> on_step = [](const Progress& /*progress*/) {};
  std::function<bool()> should_stop = [] { return false; };
};

namespace detail {

/// Safe on any file system, also one that ignores case.
inline std::string folder_name(const std::string& variant, Index seed) {
  std::string name;
  for (const char c : lower_case(replace_invalid_utf8(variant))) {
    const bool kept = !is_ascii(c) || std::isalnum(c) != 0 || c == '_' || c == '+' || (c == '.' && !name.empty());
    if (kept || (!name.empty() && name.back() != '-')) name += kept ? c : '-';
  }
  return concat(name, name.empty() || name.back() == '-' ? "" : "-", "seed", seed);
}

inline void check_variants(const std::vector<Variant>& variants) {
  require(!variants.empty(), "experiment: there are no variants");
  std::map<std::string, std::string> by_folder;
  for (const Variant& variant : variants) {
    require(!is_blank(variant.name), "experiment: a variant has no name");
    const std::string where = concat("variant '", variant.name, "': ");
    require(variant.seeds >= 1 && variant.seeds <= 1000, where, "seeds is ", variant.seeds, ", but must be 1 to 1000");
    require(variant.recipe.objective != Objective::lm, where, "a language model has no output to score");
    require(!is_encoder(variant.recipe.objective), where, "an encoder writes no text to score");
    const auto [other, is_new] = by_folder.emplace(folder_name(variant.name, 1), variant.name);
    require(other->first.size() <= 200, where, "that is too long for a folder; give it a short name");
    require(is_new, where, "would share its folders with '", other->second, "'; give it another name");
    try {
      variant.recipe.check();
    } catch (const Error& error) {
      fail(where, error.what());
    }
  }
}

MASKATTN_API ExperimentReport experiment_on(const ProgramDevice& device, const Experiment& experiment);

}  // namespace detail
}  // namespace maskattn

#if MASKATTN_DEFINES
#include "maskattn/pipeline/experiment_impl.hpp"
#endif
