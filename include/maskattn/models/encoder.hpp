// Blocks on top of each other: an encoder, or with a causal flow and a memory, a decoder.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/layers/module.hpp"
#include "maskattn/layers/positions.hpp"
#include "maskattn/layers/stack.hpp"

namespace maskattn {
namespace detail {

/// Positions, dropout, the blocks, and the final norm that pre-norm blocks need.
template <class Stack, Backend B>
class Tower {
 public:
  Tower(const Setup<B>& setup, const ModelConfig& config, Index depth, const std::string& stack,
        const SublayerRegistry<B>& known)
      : dim_(config.dim), positions_(setup / "positions", config), dropout_(setup.dropout("input", config.dropout)) {
    if (config.input_norm) input_norm_.emplace(setup / "input_norm", config);
    const Names names = split_names(stack);
    blocks_.reserve(depth);
    for (Index i = 0; i < depth; ++i) {
      MaskSetup<B> block{setup / "layers" / std::to_string(i), config, i};
      block.side = &setup;
      blocks_.emplace_back(block, names, known);
    }
    if (config.norm == Norm::pre) norm_.emplace(setup / "norm", config);
  }

  Var<B> operator()(const Context<B>& context, Var<B> x, Flow<B> flow) const {
    require(x.shape().rank() == 2 && x.cols() == dim_, "Encoder: the input has shape ", x.shape(), ", not [rows, ",
            dim_, "]");
    if (context.stepping() && !flow.sequences.specified()) flow.sequences = Sequences::uniform(x.rows(), 1);
    require(context.stream == nullptr || flow.sequences.longest() <= 1,
            "Encoder: in a stream each row is a channel of its own, but a sequence has ", flow.sequences.longest());
    flow.sequences = flow.sequences.over(x.rows(), "Encoder");
    x = positions_(context, x, flow.sequences);
    x = dropout(input_norm_ ? (*input_norm_)(context, x) : x, context(dropout_), flow.sequences);
    for (const auto& block : blocks_) x = block(context, std::move(x), flow);
    return norm_ ? (*norm_)(context, x) : x;
  }

 private:
  Index dim_;
  PositionEncoding<B> positions_;
  std::optional<ModelNorm<B>> input_norm_;
  Dropout dropout_;
  std::vector<typename Stack::template Block<B>> blocks_;
  std::optional<ModelNorm<B>> norm_;
};

/// A module with settings.
template <Backend B>
class Model : public Module<B> {
 public:
  Model(Model&&) noexcept = default;
  Model& operator=(Model&&) noexcept = default;

  /// As given, but with the stacks' names as they really are.
  const ModelConfig& config() const { return config_; }

 protected:
  Model(const Setup<B>& source, ModelConfig config) : Module<B>(source), config_(std::move(config)) { config_.check(); }
  ~Model() = default;

 private:
  ModelConfig config_;
};

template <class Stack, Backend B>
ModelConfig with_encoder_stack(ModelConfig config) {
  config.stack = join_names(Stack::template names<B>(split_stack(config.stack)));
  return config;
}

}  // namespace detail

/// Maps packed rows of width `dim` to rows of the same shape.
///
///     Encoder<Stack<DMAN, SAN, FFN>> encoder({.layers = 6, .dim = 512, .heads = 4, .ffn_dim = 1024}, Rng(1));
///     Var y = encoder({}, x, {.sequences = {12, 30}});
template <class Stack, Backend B = Cpu<float>>
class Encoder : public detail::Model<B> {
 public:
  Encoder(const ModelConfig& config, InitialWeights weights,
          const SublayerRegistry<B>& known = detail::default_registry<B, Stack>())
      : Encoder(Setup<B>(weights), config, known) {}

  /// As a part of a `Module`. One that stands alone is named "encoder".
  Encoder(const Setup<B>& source, const ModelConfig& config,
          const SublayerRegistry<B>& known = detail::default_registry<B, Stack>())
      : detail::Model<B>(source.prefix().empty() ? source / "encoder" : source,
                         detail::with_encoder_stack<Stack, B>(config)),
        tower_(this->setup(), config, config.layers, this->config().stack, known) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow = {}) const {
    return tower_(context, x, flow);
  }

 private:
  detail::Tower<Stack, B> tower_;
};

}  // namespace maskattn
