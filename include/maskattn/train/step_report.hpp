// What one step of training reports.
#pragma once

#include <cmath>
#include <optional>

#include "maskattn/core/shape.hpp"

namespace maskattn {

struct StepReport {
  Index step = 0;    ///< From 1.
  Index tokens = 0;  ///< Of the targets.
  double loss = 0;   ///< With smoothing and consistency, per predicted token. A `Cmlm` predicts those that it hides.
  double rate = 0;
  double seconds = 0;                       ///< Of the whole update, but not of a checkpoint.
  double gradient_norm = 0;                 ///< Before clipping.
  bool checkpoint = false;                  ///< The weights after this step were considered for keeping.
  std::optional<double> validation_loss{};  ///< At a checkpoint, if there is validation data.
  double waiting_seconds = 0;  ///< The part of `seconds` after the backward pass that went on waiting for other ranks.

  /// Whether the weights stayed as they were, because the loss or its gradient was not finite.
  bool skipped() const { return !std::isfinite(gradient_norm); }
};

namespace detail {

inline constexpr const char* against_divergence =
    ". Lower the rate, lengthen the warmup or set clip_norm, and go on from the last checkpoint if there is one";

}  // namespace detail
}  // namespace maskattn
