// A row of weights for each token, which serves as an embedding, as the output layer, or as both.
#pragma once

#include <cmath>
#include <span>

#include "maskattn/autodiff/context.hpp"
#include "maskattn/autodiff/cross_entropy.hpp"
#include "maskattn/autodiff/linear.hpp"
#include "maskattn/layers/setup.hpp"

namespace maskattn::detail {

/// Copies share the weights.
template <Backend B>
class TokenTable {
 public:
  TokenTable(const Setup<B>& setup, const ModelConfig& config)
      : scale_(std::sqrt(static_cast<double>(config.dim))),
        rows_(setup.parameter("weight", {config.vocabulary, config.dim}, init::normal(1 / scale_))) {}

  Var<B> embed(const Context<B>& context, std::span<const Token> tokens) const {
    return embedding(context(rows_), tokens, scale_);
  }

  Var<B> logits(const Context<B>& context, const Var<B>& states) const { return linear(states, context(rows_)); }

  /// The logits are never all in memory.
  Loss<B> loss(const Context<B>& context, const Var<B>& states, std::span<const Token> targets,
               const LossOptions& options) const {
    return linear_cross_entropy(states, context(rows_), targets, options);
  }

 private:
  double scale_;
  Parameter<B> rows_;
};

}  // namespace maskattn::detail
