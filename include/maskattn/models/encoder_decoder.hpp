// What `Seq2Seq` and `Cmlm` share: the token tables, the two towers, and the rules for their stacks.
#pragma once

#include <span>

#include "maskattn/models/batch.hpp"
#include "maskattn/models/encoder.hpp"
#include "maskattn/models/objective.hpp"
#include "maskattn/models/token_table.hpp"

namespace maskattn::detail {

/// The config with both stacks and depths spelled out.
template <class EncoderStack, class DecoderStack, Backend B>
ModelConfig with_both_stacks(ModelConfig config, Objective objective) {
  const Names decoder = DecoderStack::template names<B>(decoder_names(config.stack, config.decoder_stack));
  config = with_encoder_stack<EncoderStack, B>(config);
  config.decoder_stack = join_names(decoder);
  if (config.decoder_layers == 0) config.decoder_layers = config.layers;

  if (objective == Objective::cmlm) require_own_markers(config, objective);
  require(!has_cross(split_names(config.stack)), "the encoder's stack, ", config.stack,
          ", has cross-attention, which belongs in the decoder");
  const auto expect = [&](bool holds, const char* fault) {
    require(holds, "the decoder's stack, ", config.decoder_stack, ", has ", fault);
  };
  expect(has_cross(decoder), "no Cross, so it could not see the source");
  expect(!mentions(decoder, "tree"), "a tree mask, but only a source has a tree; it belongs in the encoder");
  expect(objective == Objective::cmlm || !mentions(decoder, "gaussian"),
         "a Gaussian mask, which would reveal the target's length; it belongs in the encoder");
  return config;
}

template <class EncoderStack, class DecoderStack, Backend B>
class EncoderDecoder : public Model<B> {
 public:
  EncoderDecoder(EncoderDecoder&&) noexcept = default;
  EncoderDecoder& operator=(EncoderDecoder&&) noexcept = default;

  static SublayerRegistry<B> default_sublayers() { return default_registry<B, EncoderStack, DecoderStack>(); }

  Var<B> logits(const Context<B>& context, const Var<B>& states) const { return output_.logits(context, states); }

  /// For the library's own search and losses.
  const OutputLayer<B>& output() const { return output_; }

 protected:
  EncoderDecoder(const ModelConfig& config, InitialWeights weights, const SublayerRegistry<B>& known)
      : Model<B>(weights, config),
        source_table_(this->part(config.tie_embeddings ? "embedding" : "source_embedding"), config),
        target_table_(config.tie_embeddings ? source_table_ : TokenTable<B>(this->part("target_embedding"), config)),
        output_(this->part("output"), config, target_table_),
        encoder_(this->part("encoder"), config, config.layers, config.stack, known),
        decoder_(this->part("decoder"), config, config.decoder_layers, config.decoder_stack, known) {}
  ~EncoderDecoder() = default;

  Var<B> run_encoder(const Context<B>& context, const TokenBatch& source) const {
    Flow<B> flow{source.sequences()};
    if (!source.distances().empty()) flow.distances = source.distances();
    return encoder_(context, source_table_.embed(context, source.tokens(markers_of(this->config()))), flow);
  }

  Var<B> run_decoder(const Context<B>& context, std::span<const Token> tokens, const Flow<B>& flow) const {
    return decoder_(context, target_table_.embed(context, tokens), flow);
  }

 private:
  TokenTable<B> source_table_;
  TokenTable<B> target_table_;
  OutputLayer<B> output_;
  Tower<EncoderStack, B> encoder_;
  Tower<DecoderStack, B> decoder_;
};

}  // namespace maskattn::detail
