// What a layer is built from: a name, a source of initial weights, and the list that its parameters join.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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

/// Uniform within 1 / sqrt(n), where n numbers go to each entry of the first axis. It is PyTorch's for a convolution.
inline Initializer fan_in() {
  return [](const Rng& rng, const Shape& shape, Index i) {
    return (2 * rng.uniform(i) - 1) / std::sqrt(static_cast<double>(shape.with(0, 1).size()));
  };
}

}  // namespace init

/// In place of an `Rng`: leaves the weights unset, for a loader to fill. Using one before then is an error.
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
  /// For a layer or a module that stands alone.
  Setup(InitialWeights weights) : lists_{std::make_shared<Parameters<B>>()}, rng_(weights.rng) {}
  Setup(Rng rng) : Setup(InitialWeights(rng)) {}
  Setup(Uninitialized tag) : Setup(InitialWeights(tag)) {}

  /// Adds to the caller's list.
  Setup(Parameters<B>& parameters, InitialWeights weights) : lists_{List(List(), &parameters)}, rng_(weights.rng) {}

  /// What the names of this layer's parameters start with.
  const std::string& prefix() const { return prefix_; }

  /// For a part of this layer, whose parameters will be named `name.` and so on.
  Setup operator/(const std::string& name) const {
    Setup part = *this;
    part.prefix_ += name + ".";
    return part;
  }

  Parameter<B> parameter(const std::string& name, const Shape& shape, const Initializer& initial) const;

  /// The same, but later calls with this name give the parameter that the first one made.
  Parameter<B> shared_parameter(const std::string& name, const Shape& shape, const Initializer& initial) const {
    const auto found = std::ranges::find(*lists_.front(), prefix_ + name, &Parameter<B>::name);
    return found != lists_.front()->end() ? *found : parameter(name, shape, initial);
  }

  /// To be passed through a `Context`, which turns it on or off.
  Dropout dropout(const std::string& name, double rate) const { return {rate, Rng().fold(prefix_ + name)}; }

 private:
  friend detail::Access;
  using List = std::shared_ptr<Parameters<B>>;

  Setup(Setup outer, const List& own) : Setup(std::move(outer)) { lists_.push_back(own); }

  std::vector<List> lists_;  ///< Of the whole, and of each module from there down to this layer.
  std::optional<Rng> rng_;
  std::string prefix_;
};

template <Backend B>
Parameter<B> Setup<B>::parameter(const std::string& name, const Shape& shape, const Initializer& initial) const {
  const std::string full = prefix_ + name;
  detail::require(std::ranges::none_of(*lists_.front(), [&](const auto& other) { return other.name() == full; }),
                  "Setup: two parameters are named ", full);
  const Rng own = rng_.value_or(Rng()).fold(full);
  const auto element = [&](Index i) { return initial(own, shape, i); };
  Parameter<B> made =
      rng_ ? Parameter<B>(full, Tensor<B>::generate(shape, element)) : detail::Access::make<Parameter<B>>(full, shape);
  for (const List& list : lists_) list->push_back(made);
  return made;
}

/// What a sublayer and its mask are built from. What it refers to lives as long as their model.
template <Backend B = Cpu<float>>
struct MaskSetup : Setup<B> {
  const ModelConfig& config;
  Index depth = 0;  ///< Of the block, from 0.
  Index dim = config.dim;
  Index heads = config.heads;
  Index number = 0;                ///< The N of a sublayer that `AnyStack` was asked for as `name:N`.
  bool grafted = false;            ///< The sublayer should start as the identity.
  const Setup<B>* side = nullptr;  ///< Of the whole encoder or decoder, if there is one, for what its blocks share.

  /// The columns of q.
  Index query_dim() const { return config.head_dim > 0 ? heads * config.head_dim : dim; }
  Index head_width() const { return query_dim() / heads; }

  /// The heads of k and v, and the columns of k.
  Index key_heads() const { return config.key_heads > 0 ? std::min(config.key_heads, heads) : heads; }
  Index key_dim() const { return key_heads() * head_width(); }

  MaskSetup operator/(const std::string& name) const {
    return {Setup<B>::operator/(name), config, depth, dim, heads, number, grafted, side};
  }
};

}  // namespace maskattn
