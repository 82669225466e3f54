// What a layer is built from: a name, a source of initial weights, and the list that its parameters join.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "maskattn/autodiff/parameter.hpp"
#include "maskattn/layers/config.hpp"

namespace maskattn {

/// The initial value of element i of a parameter.
using Initializer = std::function<double(const Rng& rng, const Shape& shape, Index i)>;

namespace init {

inline Initializer constant(double value) {
  return [=](const Rng& /*rng*/, const Shape& /*shape*/, Index /*i*/) { return value; };
}

inline Initializer normal(double deviation = 1) {
  return [=](const Rng& rng, const Shape& /*shape*/, Index i) { return deviation * rng.normal(i); };
}

/// Uniform, with variance gain^2 2 / (rows + cols) (Glorot and Bengio 2010).
inline Initializer xavier(double gain = 1) {
  return [=](const Rng& rng, const Shape& shape, Index i) {
    return gain * std::sqrt(6 / static_cast<double>(shape.rows() + shape.cols())) * (2 * rng.uniform(i) - 1);
  };
}

}  // namespace init

/// In place of an `Rng`: leaves the weights unset, for a loader to fill.
inline constexpr struct Uninitialized {
  explicit Uninitialized() = default;
} uninitialized;

/// Where a model's first weights come from.
struct InitialWeights {
  InitialWeights(Rng source) : rng(source) {}
  InitialWeights(Uninitialized /*tag*/) {}

  std::optional<Rng> rng;
};

/// Initial weights and dropout patterns follow from full names, never from the order of construction.
template <Backend B = Cpu<float>>
class Setup {
 public:
  Setup(Parameters<B>& parameters, InitialWeights weights) : parameters_(&parameters), rng_(weights.rng) {}

  /// For a part of this layer, whose parameters will be named `name.` and so on.
  Setup operator/(const std::string& name) const {
    Setup part = *this;
    part.prefix_ += name + ".";
    return part;
  }

  Parameter<B> parameter(const std::string& name, const Shape& shape, const Initializer& initial) const {
    const std::string full = prefix_ + name;
    detail::require(std::ranges::none_of(*parameters_, [&](const auto& other) { return other.name() == full; }),
                    "Setup: two parameters are named ", full);
    if (!rng_) return parameters_->emplace_back(detail::Access::make<Parameter<B>>(full, shape));
    const Rng own = rng_->fold(full);
    return parameters_->emplace_back(full, Tensor<B>::generate(shape, [&](Index i) { return initial(own, shape, i); }));
  }

  /// To be passed through a `Context`, which turns it on or off.
  Dropout dropout(const std::string& name, double rate) const { return {rate, Rng().fold(prefix_ + name)}; }

 private:
  Parameters<B>* parameters_;
  std::optional<Rng> rng_;
  std::string prefix_;
};

/// What a sublayer and its mask are built from. It is valid only during their construction.
template <Backend B = Cpu<float>>
struct MaskSetup : Setup<B> {
  const ModelConfig& config;
  Index depth = 0;  ///< Of the block, from 0.
  Index dim = config.dim;
  Index heads = config.heads;
  Index number = 0;  ///< The N of a sublayer that `AnyStack` was asked for as `name:N`.

  MaskSetup operator/(const std::string& name) const {
    return {Setup<B>::operator/(name), config, depth, dim, heads, number};
  }
};

}  // namespace maskattn
