// One sublayer in double precision, with its parameters at hand.
#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "support/models.hpp"

namespace support {

/// Of `small_config`'s width.
inline Tensor<Cpu<double>> rows(Index count, std::uint64_t seed = 3) {
  return Tensor<Cpu<double>>::normal({count, 12}, Rng(seed));
}

template <class S>
struct Built {
  using D = Cpu<double>;
  using T = Tensor<D>;
  using V = Var<D>;

  ModelConfig config;
  Parameters<D> parameters{};
  typename S::template Layer<D> layer{MaskSetup<D>{{parameters, Rng(1)}, config}};

  /// Moves biases and gains off their starting values, at which some mistakes would not show.
  explicit Built(ModelConfig settings = small_config()) : config(std::move(settings)) {
    for (const auto& p : parameters) p.assign(p.value() + T::normal(p.shape(), Rng(2).fold(p.name()), 0.2));
  }

  T operator[](const std::string& name) const {
    return std::ranges::find(parameters, name, &Parameter<D>::name)->value();
  }
  V project(const V& x, const std::string& name) const {
    return matmul(x, (*this)[name + ".weight"].transposed()) + (*this)[name + ".bias"];
  }
  V norm(const V& x) const { return layer_norm(x, (*this)["norm.weight"], (*this)["norm.bias"]); }
};

}  // namespace support
