// The autoregressive encoder-decoder model, from token ids to logits and loss.
#pragma once

#include <span>

#include "maskattn/models/encoder_decoder.hpp"

namespace maskattn {
namespace detail {

template <Backend B>
class Seq2SeqOn : public EncoderDecoder<B> {
 public:
  static constexpr Objective objective = Objective::autoregressive;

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
    const Markers markers = markers_of(this->config());
    const auto states = [&](const Context<B>& pass) {
      return decode(pass, batch.input.tokens(markers), batch.input.sequences(), encode(pass, batch.source));
    };
    return this->output().loss(context, states, batch.target.tokens(markers), options);
  }

 protected:
  Seq2SeqOn(const ModelConfig& config, InitialWeights weights, const StackTypes<B>& types,
            const SublayerRegistry<B>& known);
};

template <Backend B>
Seq2SeqOn<B>::Seq2SeqOn(const ModelConfig& config, InitialWeights weights, const StackTypes<B>& types,
                        const SublayerRegistry<B>& known)
    : EncoderDecoder<B>(objective, config, weights, types, known) {}

}  // namespace detail

/// As in `Seq2Seq<Stack<DMAN, SAN, FFN>, Stack<DMAN, SAN, Cross, FFN>>`. Threads may share one for inference.
template <class EncoderStack, class DecoderStack, Backend B = Cpu<float>>
struct Seq2Seq : detail::WithStacks<detail::Seq2SeqOn<B>, EncoderStack, DecoderStack> {
  using detail::WithStacks<detail::Seq2SeqOn<B>, EncoderStack, DecoderStack>::WithStacks;
};

/// The model whose stacks are named by its config, as in the program and in saved models.
template <class B = Cpu<float>>
struct AnySeq2Seq : Seq2Seq<AnyStack, AnyStack, B> {
  using Seq2Seq<AnyStack, AnyStack, B>::Seq2Seq;
};

template <class EncoderStack, class DecoderStack, Backend B>
struct detail::FindCore<Seq2Seq<EncoderStack, DecoderStack, B>> : std::type_identity<detail::Seq2SeqOn<B>> {};
template <class B>
struct detail::FindCore<AnySeq2Seq<B>> : std::type_identity<detail::Seq2SeqOn<B>> {};

}  // namespace maskattn
