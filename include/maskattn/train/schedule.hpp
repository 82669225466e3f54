// The learning rate as a function of the step: a linear warm-up, and then a decay.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string_view>

#include "maskattn/core/shape.hpp"

namespace maskattn {

/// How the rate falls after the warm-up.
enum class Schedule { linear, inverse_sqrt, constant, cosine };

constexpr auto names(Schedule /*tag*/) {
  return std::to_array<std::string_view>({"linear", "inverse_sqrt", "constant", "cosine"});
}

/// It has no state, so a resumed run needs only its step.
///
///     const LearningRate rate{.peak = 1e-3, .warmup = 100, .schedule = Schedule::cosine, .steps = 2000};
///     adam.step(gradients, rate(step));
struct LearningRate {
  double peak = 1e-3;
  Index warmup = 0;  ///< The steps over which the rate rises. The last of them has the peak.
  Schedule schedule = Schedule::linear;
  Index steps = 0;    ///< Of the whole run, warm-up included. Only `linear` and `cosine` need it.
  double lowest = 0;  ///< What the rate falls toward.

  /// The rate of `step`, counted from 0.
  double operator()(Index step) const {
    check(step);
    const auto n = static_cast<double>(step + 1);
    const auto top = static_cast<double>(std::max<Index>(warmup, 1));
    if (n <= top) return peak * n / top;
    if (schedule == Schedule::constant) return peak;
    const double fall = peak - lowest;
    if (schedule == Schedule::inverse_sqrt) return lowest + fall * std::sqrt(top / n);
    const auto end = static_cast<double>(steps + 1);  // so that the last step still counts
    if (n >= end) return lowest;
    if (schedule == Schedule::linear) return lowest + fall * (end - n) / (end - top);
    return lowest + fall * (1 + std::cos(std::numbers::pi * (n - top) / (end - top))) / 2;
  }

 private:
  void check(Index step) const {
    using detail::require;
    require(step >= 0, "LearningRate: the step is ", step, ", but steps count from 0");
    require(warmup >= 0, "LearningRate: warmup is ", warmup, ", but must be from 0 up");
    require(std::isfinite(peak) && 0 <= lowest && lowest <= peak, "LearningRate: peak is ", peak, " and lowest is ",
            lowest, ", but they must be finite, with 0 <= lowest <= peak");
    const bool ends = schedule == Schedule::linear || schedule == Schedule::cosine;
    require(!ends || steps > 0, "LearningRate: steps is ", steps,
            ", but a linear or cosine schedule needs the length of the run");
  }
};

}  // namespace maskattn
