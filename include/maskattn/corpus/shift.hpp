// Finds where the two sides of a corpus fall out of step, by the lengths of their lines, after Gale and Church (1993).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "maskattn/text/parallel_text.hpp"

namespace maskattn::detail {

/// From about pair `first` on, target i fits source i + `by` far better than its own.
struct Shift {
  std::ptrdiff_t first;
  std::ptrdiff_t by;
};

class ShiftFinder {
 public:
  void add(const ParallelText& part) {
    const auto log_length = [](const std::string& line) { return std::log(static_cast<float>(line.size() + 1)); };
    for (std::size_t i = 0; i < std::min(part.sources.size(), part.targets.size()); ++i) {
      sources_.push_back(log_length(part.sources[i]));
      targets_.push_back(log_length(part.targets[i]));
    }
  }

  /// The first shift of up to three lines for which a stretch of pairs holds more evidence than chance would give.
  /// That is Page's CUSUM test.
  std::optional<Shift> find() const {
    const std::ptrdiff_t count = std::ssize(sources_);
    const Spread of_sources = spread_of(sources_);
    const Spread of_targets = spread_of(targets_);
    const double unrelated = std::sqrt(of_sources.variance + of_targets.variance);
    if (count < 4 || unrelated <= related) return std::nullopt;

    // log(p(lengths | translations) / p(lengths | unrelated lines)), where one translation in ten is like the latter.
    const auto fit = [&](std::ptrdiff_t source, std::ptrdiff_t target) {
      const double gap = (targets_[target] - of_targets.mean) - (sources_[source] - of_sources.mean);
      const double exponent = gap * gap / 2 * (1 / (unrelated * unrelated) - 1 / (related * related));
      return std::log(0.1 + 0.9 * unrelated / related * std::exp(exponent));
    };
    double to_beat = 2 * std::log(static_cast<double>(count));
    struct Suspicion {
      Shift shift;
      double evidence = 0;
    };
    std::vector<Suspicion> suspicions;
    for (const std::ptrdiff_t by : {1, -1, 2, -2, 3, -3}) suspicions.push_back({{0, by}});
    std::optional<Shift> found;
    constexpr std::ptrdiff_t to_choose = 100;  // pairs after the first sign, which tell the shifts apart
    for (std::ptrdiff_t i = 0, end = count; i < end; ++i) {
      const double rival = std::max(0.0, fit(i, i)) + 0.03;  // the better of: in step, and unrelated
      for (auto& [shift, evidence] : suspicions) {
        if (i + shift.by < 0 || i + shift.by >= count) continue;
        if (evidence <= 0) shift.first = i;
        evidence = std::max(0.0, evidence) + fit(i + shift.by, i) - rival;
        if (evidence <= to_beat) continue;
        to_beat = evidence;
        found = shift;
        end = std::min(end, i + to_choose);
      }
    }
    return found;
  }

 private:
  /// The standard deviation of the log of a translation's length over its source's.
  static constexpr double related = 0.22;

  struct Spread {
    double mean = 0;
    double variance = 0;
  };

  static Spread spread_of(const std::vector<float>& values) {
    Spread spread;
    const auto count = static_cast<double>(values.size());
    for (const double value : values) spread.mean += value / count;
    for (const double value : values) spread.variance += (value - spread.mean) * (value - spread.mean) / count;
    return spread;
  }

  std::vector<float> sources_;
  std::vector<float> targets_;
};

}  // namespace maskattn::detail
