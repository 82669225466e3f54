// Interval arithmetic: bounds on an expression over a region, which tell the attention kernel what tiles to skip.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "maskattn/core/attributes.hpp"

namespace maskattn::detail {

/// Every value lies in [low, high]. The default is unbounded, and is the only interval that may stand for a NaN.
struct Interval {
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  double low = -infinity;
  double high = infinity;

  /// The bounds of a predicate, whose values are 0 and 1.
  static constexpr Interval truth(bool always, bool never) { return {always ? 1.0 : 0.0, never ? 0.0 : 1.0}; }

  /// The bounds of a computed result, widened for single precision's rounding, underflow and overflow.
  static MASKATTN_HOST_DEVICE Interval rounded(double a, double b) {
    const double size = std::max(std::abs(a), std::abs(b));
    if (std::isnan(a) || std::isnan(b) || size > 1e38) return {};
    const auto slack = [](double x) { return x == 0 ? 0 : 2e-6 * std::abs(x) + 1e-37; };
    return {std::min(a - slack(a), b - slack(b)), std::max(a + slack(a), b + slack(b))};
  }

  constexpr bool known() const { return low > -infinity && high < infinity; }
  MASKATTN_HOST_DEVICE bool has_whole_ends() const { return low == std::floor(low) && high == std::floor(high); }
  constexpr bool contains(double x) const { return low <= x && x <= high; }
  constexpr bool always() const { return known() && !contains(0); }
  constexpr bool never() const { return low == 0 && high == 0; }
};

constexpr Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

}  // namespace maskattn::detail
