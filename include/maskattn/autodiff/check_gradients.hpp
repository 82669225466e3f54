// Compares what the backward pass finds with central differences.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <numeric>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/autodiff/context.hpp"

namespace maskattn {

struct GradientCheckOptions {
  double step = 1e-5;
  double tolerance = 1e-6;   ///< On |found - expected| / (1 + |expected|).
  Index most_elements = 64;  ///< Of each parameter, chosen at random from a larger one.
  Rng rng = Rng();           ///< Also the dropout of every pass, so that all have the same.
};

/// True if the check passed. Prints the worst element.
struct GradientReport {
  bool passed = true;
  double worst_error = 0;
  std::string worst_element{};
  Index elements = 0;  ///< How many were compared.

  explicit operator bool() const { return passed; }

  friend std::ostream& operator<<(std::ostream& out, const GradientReport& report) {
    return out << (report.passed ? "gradients agree" : "gradients differ") << " on " << report.elements
               << " elements; the worst is " << report.worst_element;
  }
};

/// Checks the gradient of `f(context)`, which may have any shape, by each parameter. The backward pass runs twice, so
/// that an adjoint which overwrites instead of adding fails too. So does a NaN.
template <class F, Backend B>
GradientReport check_gradients(const F& f, const Parameters<B>& parameters, const GradientCheckOptions& options = {}) {
  static_assert(std::same_as<typename B::Scalar, double>, "check_gradients needs double precision: use Cpu<double>");
  const auto loss = [&](const Context<B>& context) {
    const Var<B> y = f(context);
    return detail::statement<B>(y * Tensor<B>::normal(y.shape(), options.rng.fold("output")), y.shape(), {});
  };

  Gradients<B> twice;
  for (int pass = 0; pass < 2; ++pass) {
    Tape tape;
    if (const Var<B> y = loss({&tape, &twice, options.rng}); y.tracked()) tape.backward(y);
  }

  GradientReport report;
  for (const Parameter<B>& parameter : parameters) {
    if (parameter.frozen()) continue;
    const std::vector<double> found = twice[parameter].to_vector();
    const std::vector<double> values = parameter.value().to_vector();
    const auto loss_at = [&](Index i, double value) {
      parameter.update([&](Tensor<B>& x) { x.reshape({x.size()}).slice(0, i, 1).assign(value); });
      const double y = loss({.dropout = options.rng}).item();
      parameter.update([&](Tensor<B>& x) { x.reshape({x.size()}).slice(0, i, 1).assign(values[i]); });
      return y;
    };
    std::vector<Index> chosen(values.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    options.rng.fold(parameter.name()).shuffle(chosen);
    chosen.resize(std::clamp<Index>(options.most_elements, 0, std::ssize(chosen)));

    for (const Index i : chosen) {
      const double rise = loss_at(i, values[i] + options.step) - loss_at(i, values[i] - options.step);
      const double expected = rise / (2 * options.step);
      const double error = std::abs(found[i] / 2 - expected) / (1 + std::abs(expected));
      report.passed = report.passed && error <= options.tolerance;
      if (report.elements++ > 0 && (std::isnan(report.worst_error) || error <= report.worst_error)) continue;
      report.worst_error = error;
      report.worst_element =
          detail::concat(parameter.name(), "[", i, "]: found ", found[i] / 2, ", expected ", expected);
    }
  }
  detail::require(report.elements > 0, "check_gradients: nothing to check");
  return report;
}

/// The same for a function of variables, as in `check_gradients([](auto a, auto b) { return a * exp(b); }, x, y)`.
template <class F, Backend B, std::same_as<Tensor<B>>... More>
GradientReport check_gradients(const F& f, const Tensor<B>& first, const More&... more) {
  Parameters<B> inputs;
  for (const Tensor<B>& x : {first, more...})
    inputs.emplace_back(detail::concat("argument ", inputs.size() + 1), x.clone());
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return check_gradients([&](const Context<B>& context) { return f(context(inputs[I])...); }, inputs);
  }(std::make_index_sequence<1 + sizeof...(More)>{});
}

}  // namespace maskattn
