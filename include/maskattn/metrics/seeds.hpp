// Compares systems that were each trained with several seeds. A score varies with the seed and with the test sentences.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "maskattn/metrics/bootstrap.hpp"

namespace maskattn {

/// Each margin is half the width of a 95% interval.
struct SeededScore {
  struct Difference {
    double value = 0;
    double margin = 0;   ///< Over seeds and sentences together.
    double p_value = 1;  ///< Two-sided.
  };

  std::vector<double> scores{};  ///< Of each seed. If there are none, the rest means nothing.
  double mean = 0;
  std::optional<double> seed_margin{};     ///< By Student's t, from two seeds or more.
  double sentence_margin = 0;              ///< By the bootstrap.
  std::optional<Difference> difference{};  ///< From the first system.
};

struct SeededComparison {
  std::vector<SeededScore> systems{};
  /// Of one run's score, pooled over the systems with two seeds or more. Without it, differences ignore the seeds.
  std::optional<double> seed_deviation{};
};

namespace detail {

/// P(|T| > t) for Student's T, by the finite series in cos(angle) that holds for integer degrees of freedom.
inline double t_p_value(double t, int degrees) {
  const double angle = std::atan(std::abs(t) / std::sqrt(degrees));
  const bool odd = degrees % 2 == 1;
  double series = 0;
  double term = odd ? std::cos(angle) : 1;
  for (int power = odd ? 1 : 0; power <= degrees - 2; power += 2) {
    series += term;
    term *= std::pow(std::cos(angle), 2) * (power + 1) / (power + 2);
  }
  const double inside = odd ? (angle + std::sin(angle) * series) * 2 / std::numbers::pi : std::sin(angle) * series;
  return std::max(1 - inside, 0.0);
}

/// The two-sided 5% critical value, by bisection.
inline double t_critical(int degrees) {
  double t = 0;
  for (double step = 8; step > 1e-12; step /= 2) t += t_p_value(t + step, degrees) > 0.05 ? step : 0;
  return t;
}

inline double average(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

inline double squared_deviations(const std::vector<double>& values) {
  const double centre = average(values);
  double total = 0;
  for (const double x : values) total += (x - centre) * (x - centre);
  return total;
}

inline std::vector<double> subtract(std::vector<double> values, const std::vector<double>& from) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= from[i];
  return values;
}

/// The system's score, and its mean over the seeds on each resampled test set.
inline std::pair<SeededScore, std::vector<double>> score_seeds(const std::vector<SegmentStatistics>& seeds,
                                                               const BootstrapOptions& options) {
  if (seeds.empty()) return {};
  const auto count = static_cast<double>(seeds.size());
  SeededScore system;
  std::vector<double> resampled(std::max(options.resamples, 0));
  for (const SegmentStatistics& seed : seeds) {
    const std::vector<double> own = resampled_scores(seed, options);
    for (std::size_t i = 0; i < own.size(); ++i) resampled[i] += own[i] / count;
    system.scores.push_back(percentile_interval(seed, own).score);
  }
  system.mean = average(system.scores);
  system.sentence_margin = percentile_interval(seeds.front(), resampled).margin();
  if (seeds.size() > 1) {
    system.seed_margin = t_critical(static_cast<int>(seeds.size()) - 1) *
                         std::sqrt(squared_deviations(system.scores) / (count - 1) / count);
  }
  return {system, resampled};
}

/// A t-test on the sum of the two variances. Satterthwaite's degrees of freedom allow for the small number of seeds.
inline SeededScore::Difference t_test(double value, double by_sentences, double by_seeds, int seed_degrees) {
  constexpr double as_normal = 10'000;
  const double variance = by_sentences + by_seeds;
  if (variance == 0) return {value, 0, value == 0 ? 1.0 : 0.0};
  const int degrees =
      static_cast<int>(by_seeds > 0 ? std::min(seed_degrees * std::pow(variance / by_seeds, 2), as_normal) : as_normal);
  return {value, t_critical(degrees) * std::sqrt(variance), t_p_value(value / std::sqrt(variance), degrees)};
}

}  // namespace detail

/// `systems[i][k]` is system i's run with its k-th seed, by one metric on one test set. The first is the baseline.
///
/// A difference's variance is that of a paired bootstrap, plus `seed_deviation`^2 (1 / k + 1 / k0) for k and k0 seeds.
/// So a system with one seed is judged by the spread that others show, which is taken to be the same for all.
///
/// Systems with the same number in `models`, if that is given, are the same trained models under another search. Their
/// seeds are paired, and count once.
inline SeededComparison compare_over_seeds(const std::vector<std::vector<SegmentStatistics>>& systems,
                                           const BootstrapOptions& options = {},
                                           const std::vector<std::size_t>& models = {}) {
  detail::require(models.empty() || models.size() == systems.size(), "compare_over_seeds: ", models.size(),
                  " models for ", systems.size(), " systems");
  const auto model_of = [&](std::size_t i) { return models.empty() ? i : models[i]; };
  std::set<std::size_t> counted;
  SeededComparison result;
  std::vector<std::vector<double>> resampled;
  std::optional<std::size_t> lines;
  double squares = 0;
  int degrees = 0;
  for (const auto& seeds : systems) {
    for (const SegmentStatistics& seed : seeds) {
      if (!lines) lines = seed.size();
      detail::require(seed.size() == *lines, "compare_over_seeds: one run has ", *lines, " lines and another ",
                      seed.size(), "; all must be scored on the same test set");
    }
    std::tie(result.systems.emplace_back(), resampled.emplace_back()) = detail::score_seeds(seeds, options);
    if (seeds.size() < 2 || !counted.insert(model_of(result.systems.size() - 1)).second) continue;
    squares += detail::squared_deviations(result.systems.back().scores);
    degrees += static_cast<int>(seeds.size()) - 1;
  }
  if (degrees > 0) result.seed_deviation = std::sqrt(squares / degrees);

  for (std::size_t i = 1; i < systems.size() && !systems[0].empty(); ++i) {
    if (systems[i].empty()) continue;
    SeededScore& system = result.systems[i];
    const SeededScore& baseline = result.systems[0];
    const auto k = static_cast<int>(system.scores.size());
    const auto k0 = static_cast<int>(baseline.scores.size());
    double by_seeds = squares / std::max(degrees, 1) * (1.0 / k + 1.0 / k0);
    const bool paired = model_of(i) == model_of(0) && k == k0;
    if (paired)
      by_seeds = detail::squared_deviations(detail::subtract(system.scores, baseline.scores)) / std::max(k - 1, 1) / k;
    const double by_sentences =
        detail::squared_deviations(detail::subtract(resampled[i], resampled[0])) / options.resamples;
    system.difference = detail::t_test(system.mean - baseline.mean, by_sentences, by_seeds, paired ? k - 1 : degrees);
  }
  return result;
}

}  // namespace maskattn
