// What DMAN has learned about distance, read from a model's parameters.
#pragma once

#include <string>
#include <vector>

#include "maskattn/analysis/results.hpp"
#include "maskattn/models/objective.hpp"

namespace maskattn {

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
