// A mask's formula behind a plain function, with all the tensors that a call needs.
#pragma once

#include <functional>
#include <limits>
#include <maskattn/maskattn.hpp>
#include <span>
#include <string>
#include <utility>

#include "density.hpp"
#include "tensors.hpp"

namespace bench {

using Tensors = NamedTensors<maskattn::Cpu<float>>;

struct Workload {
  Tensors tensors;
  std::function<void()> call;
  double density = 1;
};

struct Mask {
  /// `formula(tensors)` draws the mask's tensors and returns the mask.
  template <class Formula>
  Mask(std::string called, Formula formula, Index up_to = std::numeric_limits<Index>::max())
      : name(std::move(called)), longest(up_to), prepare([formula](const Case& c) { return workload(formula, c); }) {}

  std::string name;
  Index longest;  ///< Of the default lengths.
  std::function<Workload(const Case&)> prepare;

 private:
  static Workload workload(const auto& formula, const Case& c) {
    Tensors x(c.size);
    const auto mask = formula(x);
    auto call = attention_call(x, mask, c);
    return {x, call, density(mask, c.size)};
  }
};

/// All that masks.cpp lists.
std::span<const Mask> masks();

/// Those of examples/gallery.hpp, each with "gallery_" before its name.
std::span<const Mask> gallery_masks();

/// Throws if there is none of that name.
const Mask& find_mask(const std::string& name);

}  // namespace bench
