// A row of weights for each token, which serves as an embedding, as the output layer, or as both.
#pragma once

#include <cmath>
#include <concepts>
#include <optional>
#include <span>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/core/function_ref.hpp"
#include "maskattn/layers/setup.hpp"
#include "maskattn/ops/cross_entropy.hpp"
#include "maskattn/ops/linear.hpp"

namespace maskattn::detail {

/// Copies share the weights.
template <Backend B>
class TokenTable {
 public:
  TokenTable(const Setup<B>& setup, const ModelConfig& config)
      : scale_(config.scale_embeddings ? root(config) : 1),
        rows_(setup.parameter("weight", {config.vocabulary, config.dim}, init::normal(1 / root(config)))) {
    Access::state(rows_)->of_tokens = true;
  }

  static double root(const ModelConfig& config) { return std::sqrt(static_cast<double>(config.dim)); }

  const Parameter<B>& rows() const { return rows_; }

  Var<B> embed(const Context<B>& context, std::span<const Token> tokens) const {
    return embedding(context(rows_), tokens, scale_);
  }

 private:
  double scale_;
  Parameter<B> rows_;
};

/// From states to logits, with the rows of the `inputs` if the settings tie them.
template <Backend B>
class OutputLayer {
 public:
  OutputLayer(const Setup<B>& setup, const ModelConfig& config, const TokenTable<B>& inputs)
      : scale_(config.scale_output ? 1 / TokenTable<B>::root(config) : 1),
        rows_(config.tie_embeddings && config.tie_output ? inputs.rows() : TokenTable<B>(setup, config).rows()) {
    Access::state(rows_)->multiplied = true;
    if (config.output_bias) bias_ = setup.parameter("bias", {config.vocabulary}, init::constant(0));
  }

  Var<B> logits(const Context<B>& context, const Var<B>& states) const {
    return linear(scaled(states), context(rows_), context(bias_));
  }

  /// `B::top_k` of the logits, which a backend may be able to find without storing them.
  void top_k(std::span<Candidate> out, const Var<B>& states, Index k, Token also) const {
    if constexpr (requires { &B::product_top_k; }) {
      const Var<B> x = scaled(states);
      require(x.shape().rank() == 2 && x.cols() == rows_.shape().cols(), "logits: the states have shape ", x.shape(),
              ", not [rows, ", rows_.shape().cols(), "]");
      B::product_top_k(out, x.view().matrix(), Access::state(rows_)->packed(true),
                       bias_ ? bias_->value().view().data() : nullptr, k, also);
    } else {
      B::top_k(out, logits({}, states).view().matrix(), k, also);
    }
  }

  Index tokens() const { return rows_.shape().rows(); }

  /// Of the states that `pass(context)` gives, once or twice as the options need. The logits are never all in memory.
  Loss<B> loss(const Context<B>& context, FunctionRef<Var<B>(const Context<B>&)> pass, std::span<const Token> targets,
               const LossOptions& options) const {
    const Var<B> states = options.consistency > 0 ? two_passes(context, pass) : pass(context);
    return linear_cross_entropy(scaled(states), context(rows_), targets, options, context(bias_));
  }

 private:
  Var<B> scaled(const Var<B>& states) const { return scale_ == 1 ? states : Var<B>(states * scale_); }

  double scale_;
  Parameter<B> rows_;
  std::optional<Parameter<B>> bias_;
};

template <class First, class Second, class Owner>
void declared_together(First Owner::*, Second Owner::*);

/// A model whose `logits` are those of its `output()`. One that derives from it, and has `logits` of its own, is not.
template <class Model>
concept HasPlainLogits = requires(const Model& model) {
  { model.output() } -> std::same_as<const OutputLayer<typename Model::backend_type>&>;
  declared_together(&Model::logits, &Model::output);
};

}  // namespace maskattn::detail
