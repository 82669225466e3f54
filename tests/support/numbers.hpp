// Comparisons of numbers that fail on NaN, and a check of an error's wording.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <maskattn/core/error.hpp>
#include <string>
#include <vector>

namespace support {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The numbers of a `Tensor`, a `Var` or a range.
template <class T>
std::vector<double> numbers(const T& x) {
  if constexpr (requires { x.to_vector(); }) {
    return numbers(x.to_vector());
  } else if constexpr (requires { x.value(); }) {
    return numbers(x.value());
  } else {
    return {x.begin(), x.end()};
  }
}

/// The largest |found - expected| / (1 + |expected|). Infinite if the sizes differ or anything is not finite.
template <class A, class B = std::vector<double>>
double distance(const A& found, const B& expected) {
  const std::vector<double> a = numbers(found);
  const std::vector<double> b = numbers(expected);
  double worst = a.size() == b.size() ? 0 : infinity;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    const double error = std::abs(a[i] - b[i]) / (1 + std::abs(b[i]));
    worst = std::isfinite(error) ? std::max(worst, error) : infinity;
  }
  return worst;
}

/// The message of the `Error` that `f` throws.
template <class F>
std::string error_of(const F& f) {
  try {
    f();
  } catch (const maskattn::Error& error) {
    return error.what();
  }
  return "(no error)";
}

inline void check_holds(const std::string& text, const std::string& part) {
  CHECK_MESSAGE(text.find(part) != std::string::npos, "'", text, "' lacks '", part, "'");
}

}  // namespace support

#define CHECK_ERROR(statement, part) support::check_holds(support::error_of([&] { (void)(statement); }), part)
