// Blocks on top of each other: an encoder, or with a causal flow and a memory, a decoder.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/layers/module.hpp"
#include "maskattn/layers/positions.hpp"
#include "maskattn/layers/stack.hpp"
#include "maskattn/models/resolve.hpp"

namespace maskattn {
namespace detail {

/// Positions, dropout, the blocks, and the final norm that pre-norm blocks need.
template <Backend B>
class Tower {
 public:
  /// `depth` blocks of `type`, or if that is empty, of the sublayers that `stack` names.
  Tower(const Setup<B>& setup, const ModelConfig& config, Index depth, const StackType<B>& type,
        const std::string& stack, const SublayerRegistry<B>& known);

  Var<B> operator()(const Context<B>& context, Var<B> x, Flow<B> flow) const;

 private:
  // A sublayer may keep its `MaskSetup`, which refers to these two.
  std::shared_ptr<const ModelConfig> config_;
  std::shared_ptr<const Setup<B>> setup_;
  PositionEncoding<B> positions_;
  std::optional<ModelNorm<B>> input_norm_;
  Dropout dropout_;
  std::vector<Block<B>> blocks_;
  std::optional<ModelNorm<B>> norm_;
  Dropout final_dropout_;
};

template <Backend B>
Tower<B>::Tower(const Setup<B>& setup, const ModelConfig& config, Index depth, const StackType<B>& type,
                const std::string& stack, const SublayerRegistry<B>& known)
    : config_(std::make_shared<ModelConfig>(config)),
      setup_(std::make_shared<Setup<B>>(setup)),
      positions_(setup / "positions", config),
      dropout_(setup.dropout("input", config.dropout)),
      final_dropout_(setup.dropout("final", config.final_dropout ? config.dropout : 0)) {
  if (config.input_norm) input_norm_.emplace(setup / "input_norm", config);
  for (Index i = 0; i < depth; ++i) {
    MaskSetup<B> block{setup / "layers" / std::to_string(i), *config_, i};
    block.side = setup_.get();
    blocks_.emplace_back(block, type, stack, known);
  }
  if (config.norm == Norm::pre) norm_.emplace(setup / "norm", config);
}

template <Backend B>
Var<B> Tower<B>::operator()(const Context<B>& context, Var<B> x, Flow<B> flow) const {
  require(x.shape().rank() == 2 && x.cols() == config_->dim, "Encoder: the input has shape ", x.shape(),
          ", not [rows, ", config_->dim, "]");
  if (context.stepping() && !flow.sequences.specified()) flow.sequences = Sequences::uniform(x.rows(), 1);
  require(context.stream == nullptr || flow.sequences.longest() <= 1,
          "Encoder: in a stream each row is a channel of its own, but a sequence has ", flow.sequences.longest());
  flow.sequences = flow.sequences.over(x.rows(), "Encoder");
  x = positions_(context, x, flow);
  x = dropout(input_norm_ ? (*input_norm_)(context, x) : x, context(dropout_), flow.sequences);
  for (const Block<B>& block : blocks_) x = block(context, std::move(x), flow);
  return dropout(norm_ ? (*norm_)(context, x) : x, context(final_dropout_), flow.sequences);
}

/// A module with settings.
template <Backend B>
class Model : public Module<B> {
 public:
  Model(Model&&) noexcept = default;
  Model& operator=(Model&&) noexcept = default;

  /// As given, but with the stacks' names and their sublayers' settings as they really are.
  const ModelConfig& config() const { return resolved_.config; }

  /// Whether a sublayer reads the dependency tree of each source.
  bool needs_trees() const { return resolved_.needs_trees; }

 protected:
  Model(const Setup<B>& source, ResolvedConfig resolved) : Module<B>(source), resolved_(std::move(resolved)) {
    config().check();
  }
  ~Model() = default;

 private:
  ResolvedConfig resolved_;
};

// A model's code depends only on its backend, and is in a class whose name ends in On. The public class adds the types
// of its stacks.

template <Backend B>
class EncoderOn : public Model<B> {
 public:
  Var<B> operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow = {}) const {
    return tower_(context, x, flow);
  }

 protected:
  EncoderOn(const Setup<B>& source, const ModelConfig& config, const StackType<B>& type,
            const SublayerRegistry<B>& known);

 private:
  Tower<B> tower_;
};

template <Backend B>
EncoderOn<B>::EncoderOn(const Setup<B>& source, const ModelConfig& config, const StackType<B>& type,
                        const SublayerRegistry<B>& known)
    : Model<B>(source.prefix().empty() ? source / "encoder" : source, resolve_encoder(config, type.infos, known)),
      tower_(this->setup(), this->config(), config.layers, type, this->config().stack, known) {}

}  // namespace detail

/// Maps packed rows of width `dim` to rows of the same shape.
///
///     Encoder<Stack<DMAN, SAN, FFN>> encoder({.layers = 6, .dim = 512, .heads = 4, .ffn_dim = 1024}, Rng(1));
///     Var y = encoder({}, x, {.sequences = {12, 30}});
template <class Stack, Backend B = Cpu<float>>
class Encoder : public detail::EncoderOn<B> {
 public:
  Encoder(const ModelConfig& config, InitialWeights weights,
          const SublayerRegistry<B>& known = detail::default_registry<B, Stack>())
      : Encoder(Setup<B>(weights), config, known) {}

  /// As a part of a `Module`. One that stands alone is named "encoder".
  Encoder(const Setup<B>& source, const ModelConfig& config,
          const SublayerRegistry<B>& known = detail::default_registry<B, Stack>())
      : detail::EncoderOn<B>(source, config, Stack::template type<B>(), known) {}
};

}  // namespace maskattn
