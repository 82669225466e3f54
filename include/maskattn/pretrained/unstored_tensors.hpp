// The tensors of BART and Marian that a checkpoint may leave out, and that transformers then makes up.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "maskattn/layers/positions.hpp"
#include "maskattn/pretrained/bart.hpp"

namespace maskattn::detail {

/// An edit that cuts the output bias to this many tokens, or pads it with zeros.
inline auto bias_resized(Index vocabulary) {
  return [=](HostTensor& bias) {
    bias.shape = {1, vocabulary};
    bias.values.resize(vocabulary);
  };
}

inline void supply_output_bias(WeightFiles& files, Index vocabulary) {
  if (!files.contains(output_bias_name)) files.set(output_bias_name, {.edits = {bias_resized(vocabulary)}});
}

/// For an adapter that was trained with added tokens, and so has larger tables. It never holds the output bias.
inline void resize_vocabulary(ModelConfig& model, WeightFiles& files, Index vocabulary) {
  model.vocabulary = vocabulary;
  if (model.output_bias) files.edit(output_bias_name, bias_resized(vocabulary));
}

inline HostTensor marian_positions(const Shape& shape) {
  HostTensor table{shape, std::vector<double>(shape.size())};
  for (Index i = 0; i < shape.size(); ++i) table.values[i] = sinusoid(i / shape[1], i % shape[1], shape[1], true);
  return table;
}

/// Marian's positions count as learned if a stored table differs from the sinusoids by more than F32's rounding.
inline void follow_stored_positions(ModelConfig& model, WeightFiles& files, const std::string& root) {
  const Shape shape{model.max_positions, model.dim};
  const std::array names{positions_name(root, "encoder"), positions_name(root, "decoder")};
  const auto is_usual = [&](const std::string& name) {
    if (!files.contains(name)) return true;
    const auto close = [](double a, double b) { return std::abs(a - b) < 1e-6; };
    const HostTensor stored = files.at(name).read();
    return stored.shape == shape && std::ranges::equal(stored.values, marian_positions(shape).values, close);
  };
  if (std::ranges::all_of(names, is_usual)) return;
  model.positions = Positions::learned;
  const auto make = [shape](HostTensor& table) { table = marian_positions(shape); };
  for (const std::string& name : names) {
    if (!files.contains(name)) files.set(name, {.edits = {make}});
  }
}

}  // namespace maskattn::detail
