// The layers around attention, each an operation together with its parameters: linear, embedding and norms.
#pragma once

#include <span>
#include <utility>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/autodiff/embedding.hpp"
#include "maskattn/autodiff/layer_norm.hpp"
#include "maskattn/autodiff/linear.hpp"
#include "maskattn/autodiff/reductions.hpp"
#include "maskattn/layers/setup.hpp"

namespace maskattn {

// Each is built from the `part` of a `Module`, or by itself from an `Rng`. A copy shares the weights, and so ties them.

/// Maps [..., in] to [..., out].
template <Backend B = Cpu<float>>
class Linear {
 public:
  Linear(const Setup<B>& setup, Index in, Index out, const Initializer& initial = init::xavier())
      : weight_(setup.parameter("weight", {out, in}, initial)),
        bias_(setup.parameter("bias", {out}, init::constant(0))) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x, LinearOptions<B> options = {}) const {
    return linear(x, context(weight_), context(bias_), std::move(options));
  }

  const Parameter<B>& weight() const { return weight_; }
  const Parameter<B>& bias() const { return bias_; }
  Parameters<B> parameters() const { return {weight_, bias_}; }

 private:
  Parameter<B> weight_;
  Parameter<B> bias_;
};

/// Maps n ids, each below `count`, to [n, dim].
template <Backend B = Cpu<float>>
class Embedding {
 public:
  Embedding(const Setup<B>& setup, Index count, Index dim, const Initializer& initial = init::normal())
      : weight_(setup.parameter("weight", {count, dim}, initial)) {}

  Var<B> operator()(const Context<B>& context, std::span<const Token> ids) const {
    return embedding(context(weight_), ids);
  }

  const Parameter<B>& weight() const { return weight_; }
  Parameters<B> parameters() const { return {weight_}; }

 private:
  Parameter<B> weight_;
};

template <Backend B = Cpu<float>>
class LayerNorm {
 public:
  LayerNorm(const Setup<B>& setup, Index dim, double epsilon = 1e-5)
      : gain_(setup.parameter("weight", {dim}, init::constant(1))),
        bias_(setup.parameter("bias", {dim}, init::constant(0))),
        epsilon_(epsilon) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x) const {
    return layer_norm(x, context(gain_), context(bias_), epsilon_);
  }

  Parameters<B> parameters() const { return {gain_, bias_}; }

 private:
  Parameter<B> gain_;
  Parameter<B> bias_;
  double epsilon_;
};

/// x / sqrt(mean(x^2) + epsilon) * gain, along the last axis (Zhang and Sennrich 2019).
template <Backend B = Cpu<float>>
class RmsNorm {
 public:
  RmsNorm(const Setup<B>& setup, Index dim, double epsilon = 1e-6)
      : gain_(setup.parameter("weight", {dim}, init::constant(1))), epsilon_(epsilon) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x) const {
    detail::require(x.shape().rank() > 0 && x.cols() == gain_.shape().cols(), "RmsNorm: x has shape ", x.shape(),
                    ", not [..., ", gain_.shape().cols(), "]");
    const Var<B> scale = 1 / sqrt(mean(square(x), -1) + epsilon_);
    return x * scale * context(gain_);
  }

  Parameters<B> parameters() const { return {gain_}; }

 private:
  Parameter<B> gain_;
  double epsilon_;
};

}  // namespace maskattn
