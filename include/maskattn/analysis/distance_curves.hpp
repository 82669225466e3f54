// What DMAN has learned about distance, read from a model's parameters.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "maskattn/core/shape.hpp"
#include "maskattn/models/objective.hpp"

namespace maskattn {

/// Two of the three terms of M[t, s] = sigmoid(x_t . w + P[t - s] + U[h]).
struct DistanceCurve {
  std::string sublayer{};
  bool causal = false;              ///< Then negative offsets are never used, and so have not been learned.
  std::vector<double> by_offset{};  ///< P, from -reach to reach.
  std::vector<double> by_head{};    ///< U.

  Index reach() const { return std::ssize(by_offset) / 2; }

  /// For a query whose own term is 0. The offset is t - s.
  double mask(Index head, Index offset) const {
    return 1 / (1 + std::exp(-by_offset.at(reach() + std::clamp(offset, -reach(), reach())) - by_head.at(head)));
  }
};

/// One for each DMAN sublayer of any `Module`.
template <class Model>
std::vector<DistanceCurve> distance_curves(const Model& model) {
  const auto numbers = [&](const std::string& name) {
    for (const auto& parameter : model.parameters()) {
      if (parameter.name() != name || parameter.shape().rank() != 1) continue;
      const auto values = parameter.value().to_vector();
      return std::vector<double>(values.begin(), values.end());
    }
    return std::vector<double>();
  };
  const std::string ending = ".mask.query";
  std::vector<DistanceCurve> curves;
  for (const auto& parameter : model.parameters()) {
    if (!parameter.name().ends_with(ending)) continue;
    const std::string name = parameter.name().substr(0, parameter.name().size() - ending.size());
    DistanceCurve curve{name, name.starts_with("decoder.") && detail::objective_of<Model> != Objective::cmlm,
                        numbers(name + ".mask.offset"), numbers(name + ".mask.head")};
    if (curve.by_offset.size() % 2 == 0 || curve.by_head.empty()) continue;
    curve.by_offset[curve.reach()] = 0;
    curves.push_back(curve);
  }
  return curves;
}

}  // namespace maskattn
