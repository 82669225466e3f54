// What a run reports as it goes.
#pragma once

#include <optional>
#include <string_view>

#include "maskattn/core/shape.hpp"

namespace maskattn {

struct Progress {
  Index step = 0;
  Index total_steps = 0;
  double epoch = 0;              ///< Passes over the data so far.
  double loss = 0;               ///< Smoothed, for each target token since the last report.
  double tokens_per_second = 0;  ///< Target tokens, over the whole steps since the last report.
  double seconds_left = 0;
  std::optional<double> validation_loss{};
  bool report = false;   ///< This step ends a report, which goes to the log.
  bool stopped = false;  ///< The run was asked to stop, so this step is its last, and has been saved.
  std::optional<double> validation_score{};  ///< By the recipe's `valid_metric`.
  std::string_view metric{};                 ///< Its name.
};

}  // namespace maskattn
