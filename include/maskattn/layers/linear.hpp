// Linear and normalisation layers: an operation together with its parameters.
#pragma once

#include <utility>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/autodiff/layer_norm.hpp"
#include "maskattn/autodiff/linear.hpp"
#include "maskattn/layers/setup.hpp"

namespace maskattn {

template <Backend B = Cpu<float>>
class Linear {
 public:
  Linear(const Setup<B>& setup, Index in, Index out, const Initializer& initial = init::xavier())
      : weight_(setup.parameter("weight", {out, in}, initial)),
        bias_(setup.parameter("bias", {out}, init::constant(0))) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x, LinearOptions<B> options = {}) const {
    return linear(x, context(weight_), context(bias_), std::move(options));
  }

 private:
  Parameter<B> weight_;
  Parameter<B> bias_;
};

template <Backend B = Cpu<float>>
class LayerNorm {
 public:
  LayerNorm(const Setup<B>& setup, Index dim)
      : gain_(setup.parameter("weight", {dim}, init::constant(1))),
        bias_(setup.parameter("bias", {dim}, init::constant(0))) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x) const {
    return layer_norm(x, context(gain_), context(bias_));
  }

 private:
  Parameter<B> gain_;
  Parameter<B> bias_;
};

}  // namespace maskattn
