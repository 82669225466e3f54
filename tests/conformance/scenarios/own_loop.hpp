// A module of the user's own in a hand-written loop, and then frame by frame.
#pragma once

#include <maskattn/models/encoder.hpp>
#include <maskattn/ops/concatenate.hpp>
#include <maskattn/ops/losses.hpp>
#include <maskattn/ops/pooling.hpp>
#include <maskattn/train/sgd.hpp>
#include <maskattn/train/sharded_step.hpp>
#include <string>

#include "conformance/scenarios/variables.hpp"

namespace conformance {

template <Backend B>
struct OwnModel : Module<B> {
  OwnModel()
      : Module<B>(Rng(1)),
        input(this->part("input"), 4, 8),
        body(this->part("body"), ModelConfig{.layers = 1, .dim = 8, .heads = 2, .ffn_dim = 8, .reach = 3}),
        norm(this->part("norm"), 8) {}

  Var<B> operator()(const Context<B>& context, std::span<const Token> ids, const Sequences& sequences = {}) const {
    return norm(context, body(context, input(context, ids), {sequences, true}));
  }

  Embedding<B> input;
  Encoder<Stack<DMAN, SAN, FFN>, B> body;
  RmsNorm<B> norm;
};

template <Backend B>
Results own_loop() {
  const OwnModel<B> model;
  const Tokens ids{0, 1, 2, 3, 3, 1, 0};
  SGD<B> sgd(model.parameters(), {.momentum = 0.5, .clip_norm = 1});
  ShardedStep<B> step;
  Results results;
  for (int i = 0; i < 2; ++i) {
    results["losses"].push_back(step({3, 4}, Rng(i), [&](const Context<B>& context, const Shard& shard) -> Var<B> {
      const Sequences& s = shard.sequences();
      const Var<B> y = model(context, shard.per_row(ids), s);
      const Var<B> pooled = concatenate({mean_pool(y, s), max_pool(y, s), last_pool(y, s).slice(1, 2, 3)}, 1);
      const auto targets = Tensor<B>::full(pooled.shape(), 0.25);
      const LossOptions weighted{.class_weights = {1, 2, 0, 3, 1, 1, 1, 1}};
      return squared_error(pooled, targets) + binary_cross_entropy(pooled, targets) +
             cross_entropy(y, shard.per_row(ids), weighted).total;
    }));
    results["norms"].push_back(sgd.step(step.gradients(), 0.1));
  }

  // The ring is called directly, as a windowed sublayer would be one more set of kernels to compile.
  const Var<B> p = noise<B>({7}, Rng(1));
  const Var<B> u = noise<B>({2}, Rng(2));
  const auto windowed = [&](const Context<B>& context, Index t) {
    const Var<B> y = model(context, Tokens{ids[t], ids[6 - t]});
    return context.stream->attend(&p, 3, y, y, y, mask::dynamic(y.slice(1, 0, 1), p, u), {.heads = 2, .causal = true});
  };
  Stream<B> stream({.channels = 2, .max_length = 7});
  for (Index t = 0; t < 7; ++t) results["frame " + std::to_string(t)] = numbers(stream(windowed, t).value());
  return results;
}

}  // namespace conformance
