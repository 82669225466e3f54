// Confidence intervals and the paired significance test (Koehn 2004), by sacreBLEU's method, for any metric.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "maskattn/core/error.hpp"
#include "maskattn/core/random.hpp"
#include "maskattn/metrics/segments.hpp"

namespace maskattn {

struct BootstrapOptions {
  int resamples = 1000;
  std::uint64_t seed = 12345;
};

/// A score, and the range that holds the middle 95% of the scores of the resampled test sets.
struct ConfidenceInterval {
  double score = 0;
  double low = 0;
  double high = 0;

  /// What papers write after the "±".
  double margin() const { return (high - low) / 2; }
};

struct SystemComparison {
  ConfidenceInterval system{};
  ConfidenceInterval baseline{};
  double p_value = 1;  ///< Two-sided: it says that the scores differ, and `difference` says which is better.

  double difference() const { return system.score - baseline.score; }
  bool significant() const { return p_value < 0.05; }
};

namespace detail {

/// The scores of test sets drawn with replacement. The draws depend only on the seed and the number of segments.
inline std::vector<double> resampled_scores(const SegmentStatistics& statistics, const BootstrapOptions& options) {
  const std::size_t size = statistics.size();
  require(size >= 2, "bootstrap: resampling needs at least 2 lines, but there ", size == 1 ? "is 1" : "are none");
  require(options.resamples > 0, "bootstrap: resamples is ", options.resamples, ", but must be positive");
  std::vector<double> scores(static_cast<std::size_t>(options.resamples));
  std::vector<std::size_t> selection(size);
  for (std::size_t sample = 0; sample < scores.size(); ++sample) {
    const Rng rng = Rng(options.seed).fold(sample);
    for (std::size_t i = 0; i < size; ++i) selection[i] = rng.bits(i) % size;
    scores[sample] = statistics.score(selection);
  }
  return scores;
}

inline ConfidenceInterval percentile_interval(const SegmentStatistics& statistics, std::vector<double> scores) {
  std::ranges::sort(scores);
  const std::size_t tail = scores.size() / 40;
  return {.score = statistics.score(), .low = scores[tail], .high = scores[scores.size() - 1 - tail]};
}

}  // namespace detail

/// How far a score depends on the choice of test sentences.
///
///     confidence_interval(corpus_bleu(output, {reference}).statistics).margin()
inline ConfidenceInterval confidence_interval(const SegmentStatistics& statistics, BootstrapOptions options = {}) {
  return detail::percentile_interval(statistics, detail::resampled_scores(statistics, options));
}

/// Tests whether two systems differ by more than chance. Both must be scored by one metric against the same references.
inline SystemComparison paired_bootstrap(const SegmentStatistics& system, const SegmentStatistics& baseline,
                                         BootstrapOptions options = {}) {
  detail::require(system.size() == baseline.size(), "bootstrap: the system has ", system.size(),
                  " lines but the baseline has ", baseline.size(), "; both must be scored on the same test set");
  const std::vector<double> ours = detail::resampled_scores(system, options);
  const std::vector<double> theirs = detail::resampled_scores(baseline, options);
  SystemComparison result{detail::percentile_interval(system, ours), detail::percentile_interval(baseline, theirs)};

  std::vector<double> gaps(ours.size());
  for (std::size_t i = 0; i < gaps.size(); ++i) gaps[i] = std::abs(ours[i] - theirs[i]);
  const double mean = std::accumulate(gaps.begin(), gaps.end(), 0.0) / options.resamples;
  // The centred differences approximate the null distribution. Ties count, unlike in sacreBLEU: a system's differences
  // from its own copy are all 0, which would otherwise give the smallest possible p instead of 1.
  const double observed = std::abs(result.difference());
  const auto as_large = std::ranges::count_if(gaps, [&](double gap) { return gap - mean >= observed; });
  result.p_value = (static_cast<double>(as_large) + 1) / (options.resamples + 1.0);
  return result;
}

}  // namespace maskattn
