// The tensors of one attention benchmark, kept by name so that a peer can be given the same.
#pragma once

#include <limits>
#include <map>
#include <maskattn/maskattn.hpp>
#include <numbers>
#include <string>

#include "case.hpp"

namespace bench {

class Tensors : public Size {
 public:
  using Tensor = maskattn::Tensor<>;
  using Shape = maskattn::Shape;

  explicit Tensors(const Size& size) : Size(size) {}

  /// Element i, in row-major order, is `f(i)`.
  Tensor given(const std::string& name, const Shape& shape, const auto& f) {
    return named_[name] = Tensor::generate(shape, f);
  }

  /// Uniform, and by default of variance 1. The name is the seed.
  Tensor random(const std::string& name, const Shape& shape, double low = -sqrt3, double high = sqrt3) {
    return given(name, shape,
                 [=, rng = maskattn::Rng().fold(name)](Index i) { return low + (high - low) * rng.uniform(i); });
  }

  /// NaN, so that an element that the library leaves unwritten fails a comparison.
  Tensor result(const std::string& name, const Shape& shape) {
    return given(name, shape, [](Index /*i*/) { return std::numeric_limits<float>::quiet_NaN(); });
  }

  /// A mask's parameter. The backward pass writes its gradient to "d" + name.
  auto learned(const std::string& name, const Shape& shape, double low = -sqrt3, double high = sqrt3) {
    return maskattn::with_gradient(random(name, shape, low, high), result("d" + name, shape));
  }

  const std::map<std::string, Tensor>& named() const { return named_; }

 private:
  static constexpr double sqrt3 = std::numbers::sqrt3;

  std::map<std::string, Tensor> named_;
};

}  // namespace bench
