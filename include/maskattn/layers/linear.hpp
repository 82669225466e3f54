// The layers around attention, each an operation together with its parameters: linear, embedding and norms.
#pragma once

#include <optional>
#include <span>
#include <utility>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/layers/setup.hpp"
#include "maskattn/ops/embedding.hpp"
#include "maskattn/ops/layer_norm.hpp"
#include "maskattn/ops/linear.hpp"

namespace maskattn {

// Each is built from the `part` of a `Module`, or by itself from an `Rng`. A copy shares the weights, and so ties them.

/// Maps [..., in] to [..., out].
template <Backend B = Cpu<float>>
class Linear {
 public:
  Linear(const Setup<B>& setup, Index in, Index out, const Initializer& initial = init::xavier(), bool biased = true)
      : weight_(setup.parameter("weight", {out, in}, initial)) {
    detail::Access::state(weight_)->multiplied = true;
    if (biased) bias_ = setup.parameter("bias", {out}, init::constant(0));
  }

  Var<B> operator()(const Context<B>& context, const Var<B>& x, LinearOptions<B> options = {}) const {
    return linear(x, context(weight_), context(bias_), std::move(options));
  }

  const Parameter<B>& weight() const { return weight_; }
  const Parameter<B>& bias() const {
    detail::require(bias_.has_value(), "Linear: ", weight_.name(), " was built without a bias");
    return *bias_;
  }
  Parameters<B> parameters() const { return bias_ ? Parameters<B>{weight_, *bias_} : Parameters<B>{weight_}; }

 private:
  Parameter<B> weight_;
  std::optional<Parameter<B>> bias_;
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

template <Backend B = Cpu<float>>
class RmsNorm {
 public:
  RmsNorm(const Setup<B>& setup, Index dim, double epsilon = 1e-6)
      : gain_(setup.parameter("weight", {dim}, init::constant(1))), epsilon_(epsilon) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x) const { return rms_norm(x, context(gain_), epsilon_); }

  Parameters<B> parameters() const { return {gain_}; }

 private:
  Parameter<B> gain_;
  double epsilon_;
};

namespace detail {

/// Whichever of the two a model's settings ask for.
template <Backend B>
class ModelNorm {
 public:
  ModelNorm(const Setup<B>& setup, const ModelConfig& config)
      : gain_(setup.parameter("weight", {config.dim}, init::constant(1))), epsilon_(config.norm_epsilon) {
    if (config.norm_kind == NormKind::rms) return;
    if (config.norm_bias) {
      bias_ = setup.parameter("bias", {config.dim}, init::constant(0));
    } else {
      no_bias_ = Tensor<B>::zeros({config.dim});
    }
  }

  Var<B> operator()(const Context<B>& context, const Var<B>& x) const {
    const Var<B> bias = bias_ ? context(*bias_) : no_bias_;
    return bias.defined() ? layer_norm(x, context(gain_), bias, epsilon_) : rms_norm(x, context(gain_), epsilon_);
  }

 private:
  Parameter<B> gain_;
  std::optional<Parameter<B>> bias_;
  Var<B> no_bias_;  ///< Zeros, for a layer norm without one.
  double epsilon_;
};

}  // namespace detail
}  // namespace maskattn
