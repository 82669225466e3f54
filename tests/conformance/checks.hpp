// Runs a check on every subject, each at the tolerance of its arithmetic.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "conformance/subject.hpp"
#include "support/numbers.hpp"

namespace conformance {

using support::distance;

/// The largest relative error of rounding to 11 and to 8 significant bits.
inline constexpr double tf32_roundoff = 0x1p-11;
inline constexpr double bf16_roundoff = 0x1p-8;

/// A subject without a tolerance is left out. That is for operations which its arithmetic does not change.
struct Tolerances {
  std::optional<double> fp64{};
  std::optional<double> fp32{};
  std::optional<double> tf32{};
  std::optional<double> bf16{};

  std::optional<double> of(Arithmetic arithmetic) const {
    return std::array{fp64, fp32, tf32, bf16}[static_cast<int>(arithmetic)];
  }
};

/// For all but products and attention, which is what a precision changes.
inline constexpr Tolerances full_precision{.fp64 = 1e-12, .fp32 = 1e-5};

/// bf16 holds the drawn inputs exactly. On the way to a gradient a kernel rounds twice: the weights, and the scores'
/// gradient. A factor of 4 is left for sums that cancel.
inline constexpr Tolerances attention_tolerances{.fp64 = 1e-12, .fp32 = 1e-5, .bf16 = 8 * bf16_roundoff};

/// Calls `check(scenarios, tolerance)`.
template <class Check>
void on_each_subject(const Tolerances& tolerances, const Check& check) {
  for_each_subject([&](const Subject& subject) {
    INFO("on ", subject.name);
    if (const auto tolerance = tolerances.of(subject.arithmetic)) check(subject.scenarios, *tolerance);
  });
}

/// The error against the largest element, as a result's small elements are sums that cancel. Infinite if the sizes
/// differ or anything is not finite.
inline double error(const Numbers& found, const Numbers& expected) {
  if (found.size() != expected.size()) return support::infinity;
  double largest = 1;
  for (const double x : expected) largest = std::max(largest, std::abs(x));
  Numbers differences;
  for (std::size_t i = 0; i < expected.size(); ++i) differences.push_back((found[i] - expected[i]) / largest);
  return distance(differences, Numbers(found.size()));
}

inline void check_close(const Results& found, const Results& expected, double tolerance) {
  for (const auto& result : expected) {
    const std::string& name = result.first;
    CAPTURE(name);
    CHECK(error(found.at(name), result.second) < tolerance);
  }
}

/// Checks the results of `solve(scenarios)` on each subject against those on the reference.
template <class Solve>
void compare_with_reference(const Tolerances& tolerances, const Solve& solve) {
  const Results expected = solve(reference());
  on_each_subject(tolerances,
                  [&](const Scenarios& run, double tolerance) { check_close(solve(run), expected, tolerance); });
}

template <class Solve>
void check_repeatable(const Tolerances& tolerances, const Solve& solve) {
  on_each_subject(tolerances, [&](const Scenarios& run, double /*tolerance*/) {
    const Results first = solve(run);
    CHECK((solve(run) == first));
  });
}

/// The choices of one trial. Each has a label, so that adding one leaves the others as they are.
struct Choices {
  Rng rng;

  explicit Choices(int trial) : rng(trial) {}

  Index operator()(int label, std::initializer_list<Index> from) const {
    return from.begin()[rng.bits(label) % from.size()];
  }
  bool flip(int label) const { return rng.bits(label) % 2 == 1; }
  Storage storage(int label) const { return static_cast<Storage>((*this)(label, {0, 0, 1, 2, 3})); }
};

}  // namespace conformance
