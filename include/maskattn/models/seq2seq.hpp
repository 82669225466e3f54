// The autoregressive encoder-decoder model, from token ids to logits and loss.
#pragma once

#include <span>

#include "maskattn/models/encoder_decoder.hpp"

namespace maskattn {

/// As in `Seq2Seq<Stack<DMAN, SAN, FFN>, Stack<DMAN, SAN, Cross, FFN>>`. Threads may share one for inference.
template <class EncoderStack, class DecoderStack, Backend B = Cpu<float>>
class Seq2Seq : public detail::EncoderDecoder<EncoderStack, DecoderStack, B> {
  using Base = detail::EncoderDecoder<EncoderStack, DecoderStack, B>;

 public:
  static constexpr Objective objective = Objective::autoregressive;

  Seq2Seq(const ModelConfig& config, InitialWeights weights,
          const SublayerRegistry<B>& known = Base::default_sublayers())
      : Base(resolved(config), weights, known) {}

  /// The config that a model made from `config` would report: both stacks and depths spelled out.
  static ModelConfig resolved(const ModelConfig& config) {
    return detail::with_both_stacks<EncoderStack, DecoderStack, B>(config, objective);
  }

  Packed<B> encode(const Context<B>& context, const TokenBatch& source) const {
    return {this->run_encoder(context, source), source.sequences()};
  }

  /// The decoder's state after each token. With a cache in the context, each token is the next of one hypothesis.
  Var<B> decode(const Context<B>& context, std::span<const Token> tokens, const Sequences& sequences,
                const Packed<B>& memory) const {
    return this->run_decoder(context, tokens, {sequences, true, memory});
  }

  /// Summed over the batch's target tokens, whose logits are never all in memory.
  Loss<B> loss(const Context<B>& context, const PairBatch& batch, const LossOptions& options = {}) const {
    const detail::Markers markers = detail::markers_of(this->config());
    const auto states = [&](const Context<B>& pass) {
      return decode(pass, batch.input.tokens(markers), batch.input.sequences(), encode(pass, batch.source));
    };
    return this->output().loss(context, states, batch.target.tokens(markers), options);
  }
};

/// The model whose stacks are named by its config, as in the program and in saved models.
template <class B = Cpu<float>>
struct AnySeq2Seq : Seq2Seq<AnyStack, AnyStack, B> {
  using Seq2Seq<AnyStack, AnyStack, B>::Seq2Seq;
};

}  // namespace maskattn
