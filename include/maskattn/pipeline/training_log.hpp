// Reads a run's log.jsonl back.
#pragma once

#include <cmath>
#include <filesystem>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "maskattn/core/shape.hpp"
#include "maskattn/metrics/segments.hpp"
#include "maskattn/text/json.hpp"

namespace maskattn {

/// A figure that the report lacks is NaN.
struct LogEntry {
  static constexpr double absent = std::numeric_limits<double>::quiet_NaN();

  Index step = 0;
  double loss = absent;
  double validation_loss = absent;
  double rate = absent;
  double tokens = absent;
  double tokens_per_second = absent;
};

/// The reports in a model's folder, or none if it has no log. A run that is killed may leave half a line, so `warn`
/// hears of lines that are no reports, and the rest are read.
inline std::vector<LogEntry> read_training_log(
    const std::filesystem::path& folder,
    const std::function<void(const std::string&)>& warn = [](const std::string& /*warning*/) {}) {
  const std::filesystem::path path = folder / "log.jsonl";
  if (!detail::file_exists(path)) return {};
  std::vector<LogEntry> entries;
  std::vector<std::int64_t> damaged;
  try {
    for (LineReader lines(path); const auto line = lines.next();) {
      if (is_blank(*line)) continue;
      const Json report = Json::parse(*line, nullptr, false);
      const auto number = [&](const char* key) {
        return report.contains(key) && report[key].is_number() ? report[key].get<double>() : LogEntry::absent;
      };
      if (const double step = number("step"); step >= 0 && step < 1e15) {
        entries.push_back({static_cast<Index>(step), number("loss"), number("validation_loss"), number("rate"),
                           number("tokens"), number("tokens_per_second")});
      } else {
        damaged.push_back(lines.line_number());
      }
    }
  } catch (const Error& error) {
    warn(detail::concat(error.what(), ". The rest of the log is left out"));
  }
  if (!damaged.empty()) {
    warn(detail::concat(path.string(), ": left out ", detail::name_lines(damaged), ", as no report of a step"));
  }
  return entries;
}

}  // namespace maskattn
