// The tensors of one attention benchmark, kept by name so that a peer can be given the same.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <maskattn/attention/attention.hpp>
#include <numbers>
#include <string>

#include "case.hpp"

namespace bench {

template <maskattn::Backend B>
class NamedTensors : public Size {
 public:
  using Tensor = maskattn::Tensor<B>;
  using Shape = maskattn::Shape;

  explicit NamedTensors(const Size& size) : Size(size) {}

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

/// Draws q, k, v and dy into `x`, and returns a function that runs the case on them.
template <class B>
std::function<void()> attention_call(NamedTensors<B>& x, const auto& mask, const Case& c) {
  using namespace maskattn;
  const auto shape = [&](Index heads, Index length) {
    return c.heads_inside ? Shape{c.size.batch, length, heads, c.size.width}
                          : Shape{c.size.batch, heads, length, c.size.width};
  };
  const Shape queries = shape(c.size.heads, c.size.queries);
  const Shape keys = shape(c.size.key_heads, c.size.length);
  const AttentionOptions options{.causal = c.causal, .layout = c.heads_inside ? Layout::bthd : Layout::bhtd};
  return [=, q = x.random("q", queries), k = x.random("k", keys), v = x.random("v", keys), dy = x.random("dy", queries),
          y = x.result("y", queries), dq = x.result("dq", queries), dk = x.result("dk", keys),
          dv = x.result("dv", keys)]() mutable {
    auto pass = attention_into(y, q, k, v, mask, options);
    if (c.backward) pass.backward(dy, dq, dk, dv);
  };
}

}  // namespace bench
