// The encoder-decoder model, from token ids to logits and loss.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "maskattn/autodiff/cross_entropy.hpp"
#include "maskattn/models/batch.hpp"
#include "maskattn/models/encoder.hpp"

namespace maskattn {

/// As in `Seq2Seq<Stack<DMAN, SAN, FFN>, Stack<DMAN, SAN, Cross, FFN>>`. Threads may share one for inference.
template <class EncoderStack, class DecoderStack, Backend B = Cpu<float>>
class Seq2Seq : public detail::Model<B> {
 public:
  Seq2Seq(const ModelConfig& config, InitialWeights weights, const SublayerRegistry<B>& known = default_sublayers())
      : detail::Model<B>(weights, resolved(config)),
        source_table_(table(config.tie_embeddings ? "embedding" : "source_embedding")),
        target_table_(config.tie_embeddings ? source_table_ : table("target_embedding")),
        output_table_(config.tie_embeddings ? source_table_ : table("output")),
        encoder_(this->part("encoder"), config, config.layers, this->config().stack, known),
        decoder_(this->part("decoder"), config, this->config().decoder_layers, this->config().decoder_stack, known) {}

  static SublayerRegistry<B> default_sublayers() { return detail::default_registry<B, EncoderStack, DecoderStack>(); }

  /// The config that a model made from `config` would report: both stacks and depths spelled out.
  static ModelConfig resolved(ModelConfig config) {
    const bool follows = config.decoder_stack.empty();
    detail::Names wanted = detail::split_stack(follows ? config.stack : config.decoder_stack);
    if (follows) std::ranges::transform(wanted, wanted.begin(), detail::for_decoder);
    const detail::Names decoder = DecoderStack::template names<B>(detail::with_cross(wanted));
    config = detail::with_encoder_stack<EncoderStack, B>(config);
    config.decoder_stack = detail::join_names(decoder);
    if (config.decoder_layers == 0) config.decoder_layers = config.layers;
    detail::require(!detail::has_cross(detail::split_names(config.stack)), "Seq2Seq: the encoder's stack, ",
                    config.stack, ", has cross-attention, which belongs in the decoder");
    detail::require(detail::has_cross(decoder), "Seq2Seq: the decoder's stack, ", config.decoder_stack,
                    ", has no Cross, so it could not see the source");
    detail::require(!detail::mentions(decoder, "gaussian"), "Seq2Seq: the decoder's stack, ", config.decoder_stack,
                    ", has a Gaussian mask, which would reveal the target's length; it belongs in the encoder");
    return config;
  }

  Packed<B> encode(const Context<B>& context, const TokenBatch& source) const {
    return {encoder_(context, embed(context, source_table_, source.tokens()), {source.sequences()}),
            source.sequences()};
  }

  /// The decoder's state after each token. With a cache in the context, each token is the next of one hypothesis.
  Var<B> decode(const Context<B>& context, std::span<const Token> tokens, const Sequences& sequences,
                const Packed<B>& memory) const {
    return decoder_(context, embed(context, target_table_, tokens), {sequences, true, memory});
  }

  Var<B> logits(const Context<B>& context, const Var<B>& states) const {
    return linear(states, context(output_table_));
  }

  /// Summed over the batch's target tokens, whose logits are never all in memory.
  Loss<B> loss(const Context<B>& context, const PairBatch& batch, const LossOptions& options = {}) const {
    const Var<B> states = decode(context, batch.input.tokens(), batch.input.sequences(), encode(context, batch.source));
    return linear_cross_entropy(states, context(output_table_), batch.target.tokens(), options);
  }

 private:
  double root_dim() const { return std::sqrt(static_cast<double>(this->config().dim)); }

  Parameter<B> table(const std::string& name) const {
    const Shape shape{this->config().vocabulary, this->config().dim};
    return this->part(name).parameter("weight", shape, init::normal(1 / root_dim()));
  }

  Var<B> embed(const Context<B>& context, const Parameter<B>& rows, std::span<const Token> tokens) const {
    return embedding(context(rows), tokens, root_dim());
  }

  Parameter<B> source_table_;
  Parameter<B> target_table_;
  Parameter<B> output_table_;
  detail::Tower<EncoderStack, B> encoder_;
  detail::Tower<DecoderStack, B> decoder_;
};

/// The model whose stacks are named by its config, as in the program and in saved models.
template <class B = Cpu<float>>
struct AnySeq2Seq : Seq2Seq<AnyStack, AnyStack, B> {
  using Seq2Seq<AnyStack, AnyStack, B>::Seq2Seq;
};

}  // namespace maskattn
