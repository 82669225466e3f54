// The definitions of experiment.hpp: every run in turn, and then their table.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pipeline/experiment.hpp"
#include "maskattn/pipeline/trial.hpp"
#include "maskattn/pretrained/hub_cache.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn::detail {

/// Reads the text and checks every run's folder first, so that no fault waits for hours of training.
class ExperimentRunner {
 public:
  explicit ExperimentRunner(const Experiment& plan)
      : plan_(plan),
        shared_{.init = plan.init,
                .on_note = plan.on_note,
                .on_step = plan.on_step,
                .cache = plan.out / "cache",
                .should_stop = plan.should_stop} {
    check_variants(plan.variants);
    require(!plan.out.empty(), "experiment: there is no folder to keep the runs in");
    std::error_code ignored;
    require(!plan.report_only || std::filesystem::is_directory(plan.out, ignored), plan.out.string(),
            ": there is no such folder to report on");
    require(!plan.training.empty(), "experiment: there is no training text");
    require(!plan.test.empty() || !plan.validation.empty(), "experiment: there is no test or validation set to score");
    require(!plan.training.formats.tree_targets, "experiment: the targets are trees, but it scores only text");
    const Json inputs = read_inputs();
    test_ = plan.test.empty() ? shared_.validation : read_corpus(plan.test, plan.on_note);
    require(test_.targets.size() >= 2, test_.name(), ": intervals need at least 2 sentences with their targets");
    CacheKey test;
    test.add_text(test_);
    const bool has_validation = !plan.validation.empty();
    for (const Variant& variant : plan.variants) {
      // Variants that differ only in their search share the first one's models.
      const auto weights_of = [&](const Variant& each) { return settings_of_weights(each.recipe, has_validation); };
      const auto first = std::ranges::find(plan.variants, weights_of(variant), weights_of);
      models_.push_back(first - plan.variants.begin());
      trials_.emplace_back();
      for (Recipe recipe = variant.recipe; std::ssize(trials_.back()) < variant.seeds; ++recipe.training.seed) {
        trials_.back().emplace_back(plan.out / folder_name(first->name, recipe.training.seed), recipe, inputs,
                                    has_validation, test_, test.text());
      }
    }
  }

  ExperimentRunner(const ExperimentRunner&) = delete;
  ExperimentRunner& operator=(const ExperimentRunner&) = delete;

  /// Every variant gets its first seed before any gets its second, so a part of the work already says something.
  ExperimentReport run(const ProgramDevice& device) const {
    ExperimentReport report{plan_.metric.name, test_.target_name, std::ssize(test_.targets)};
    const Index rounds = plan_.report_only ? 0 : std::ranges::max(plan_.variants, {}, &Variant::seeds).seeds;
    for (Index k = 0; k < rounds; ++k) {
      for (std::size_t v = 0; v < trials_.size() && !report.stopped; ++v) {
        if (k < plan_.variants[v].seeds) finish(v, k, device, report);
      }
    }
    add_scores(report);
    note_mixed_precisions();
    return report;
  }

 private:
  /// Returns the keys of what all the runs learn from.
  Json read_inputs() {
    const CorpusFiles& files = plan_.training;
    CacheKey key;
    if (is_pipe(files.source) || is_pipe(files.target) || is_pipe(files.table)) {
      shared_.training = CorpusReader(files, files, plan_.on_note, MalformedRows::leave_out).next(whole_corpus);
      key.add_text(shared_.training);
    } else {
      shared_.training_files = files;
      RereadableCorpus(files, {}).for_each_part([&](const ParallelText& part) { key.add_text(part); }, plan_.on_note);
    }
    if (!plan_.validation.empty()) shared_.validation = read_corpus(plan_.validation, plan_.on_note);
    CacheKey validation;
    validation.add_text(shared_.validation);
    return {{"training text", key.text()},
            {"validation text", validation.text()},
            {"initial weights", plan_.init.empty() ? "" : key_of_init(find_model(plan_.init))}};
  }

  void finish(std::size_t v, Index k, const ProgramDevice& device, ExperimentReport& report) const {
    const Trial& trial = trials_[v][k];
    if (trial.result()) return;
    const std::string name = concat(plan_.variants[v].name, ", seed ", plan_.variants[v].recipe.training.seed + k);
    plan_.on_note("== " + name);
    try {
      trial.finish(shared_, device);
      const auto result = trial.result();
      report.stopped = !result;
      if (!result) return;
      const double score = count(*result).score();
      plan_.on_note(concat(name, ": ", plan_.metric.name, ' ', fixed(score, 2), " in ", trial.outputs().string()));
    } catch (const Error& error) {
      plan_.on_note(report.failures.emplace_back(concat(name, ": ", error.what())));
    }
  }

  void note_mixed_precisions() const {
    std::map<std::string, std::string> runs;  // one for each precision
    for (const std::vector<Trial>& seeds : trials_) {
      for (const Trial& trial : seeds) {
        for (const std::string& name : trial.precisions()) runs.emplace(name, trial.outputs().parent_path().string());
      }
    }
    if (runs.size() < 2) return;
    std::string note = "the runs were computed in different precisions, which may explain their differences";
    for (const auto& [precision, folder] : runs) note += concat("; ", folder, " in ", precision);
    plan_.on_note(note);
  }

  SegmentStatistics count(const Trial::Result& result) const {
    return plan_.metric.count(result.outputs, test_.targets);
  }

  void add_scores(ExperimentReport& report) const {
    std::vector<std::vector<SegmentStatistics>> counts(trials_.size());
    for (std::size_t v = 0; v < trials_.size(); ++v) {
      VariantResult row{plan_.variants[v].name, plan_.variants[v].seeds};
      for (const Trial& trial : trials_[v]) {
        const auto result = trial.result();
        if (!result && plan_.report_only && trial.trained()) {
          plan_.on_note(trial.outputs().parent_path().string() +
                        ": is trained, but has not decoded this test set with this search");
        }
        if (!result) continue;
        counts[v].push_back(count(*result));
        row.parameters = result->parameters;
        row.seconds += (result->seconds - row.seconds) / static_cast<double>(counts[v].size());
      }
      report.variants.push_back(std::move(row));
    }
    const SeededComparison comparison = compare_over_seeds(counts, {}, models_);
    for (std::size_t v = 0; v < trials_.size(); ++v) report.variants[v].score = comparison.systems[v];
    report.seed_deviation = comparison.seed_deviation;
  }

  const Experiment& plan_;
  TrainingRun shared_;
  ParallelText test_;
  std::vector<std::vector<Trial>> trials_;  ///< By variant and seed.
  std::vector<std::size_t> models_;         ///< For each variant, the first that has the same weights.
};

MASKATTN_API ExperimentReport experiment_on(const ProgramDevice& device, const Experiment& experiment) {
  Experiment plan = experiment;
  for (Variant& variant : plan.variants) variant.recipe.spell_out_cross(device.sublayers);
  return ExperimentRunner(plan).run(device);
}

}  // namespace maskattn::detail
// NOLINTEND(misc-definitions-in-headers)
