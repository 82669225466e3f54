// What `check_mask` is asked, and what it answers.
#pragma once

#include <ostream>
#include <string>

#include "maskattn/core/random.hpp"
#include "maskattn/layers/config.hpp"

namespace maskattn {

struct MaskCheckOptions {
  ModelConfig config{.dim = 12, .heads = 3, .reach = 8};  ///< What the mask is built from.
  Index length = 333;         ///< Of the long sequences: several tiles, and no multiple of one.
  bool hides_future = false;  ///< The mask must be causal by itself, without the help of a causal flow.
  double tolerance = 1e-9;    ///< On |found - expected| / (1 + |expected|), where two computations are compared.
  Rng rng = Rng();
  double single_tolerance = 1e-3;  ///< In single precision, relative to the largest expected number of each tensor.
};

/// True if no check failed. Prints a line for each.
struct MaskReport {
  enum class Outcome { passed, failed, skipped };

  struct Check {
    Outcome outcome = Outcome::skipped;
    std::string note{};  ///< The worst difference, or why there is none.

    bool passed() const { return outcome == Outcome::passed; }
    bool failed() const { return outcome == Outcome::failed; }

    friend std::ostream& operator<<(std::ostream& out, const Check& check) {
      if (check.outcome == Outcome::skipped) return out << "skipped  " << check.note;
      return out << (check.passed() ? "passed   " : "FAILED   ") << check.note;
    }
  };

  Check gradients{};  ///< The backward pass against central differences.
  Check skipping{};   ///< The fused kernels, which skip tiles, against a dense loop: outputs and all gradients.
  Check leakage{};    ///< Causal outputs against those of the same sequences cut short.
  Check decoding{};   ///< Steps through a cache against one causal pass.
  Check precision{};  ///< Single precision against the dense loop in double: outputs and all gradients.

  explicit operator bool() const {
    return !gradients.failed() && !skipping.failed() && !leakage.failed() && !decoding.failed() && !precision.failed();
  }

  friend std::ostream& operator<<(std::ostream& out, const MaskReport& report) {
    return out << "gradients  " << report.gradients << "\nskipping   " << report.skipping << "\nleakage    "
               << report.leakage << "\ndecoding   " << report.decoding << "\nprecision  " << report.precision;
  }
};

}  // namespace maskattn
