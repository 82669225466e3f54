// What `Seq2Seq` and `Cmlm` share: the token tables and the two towers.
#pragma once

#include <span>

#include "maskattn/models/batch.hpp"
#include "maskattn/models/token_table.hpp"
#include "maskattn/models/with_stacks.hpp"

namespace maskattn::detail {

template <Backend B>
class EncoderDecoder : public Model<B> {
 public:
  EncoderDecoder(EncoderDecoder&&) noexcept = default;
  EncoderDecoder& operator=(EncoderDecoder&&) noexcept = default;

  Var<B> logits(const Context<B>& context, const Var<B>& states) const { return output_.logits(context, states); }

  /// For the library's own search and losses.
  const OutputLayer<B>& output() const { return output_; }

 protected:
  EncoderDecoder(Objective objective, const ModelConfig& wanted, InitialWeights weights, const StackTypes<B>& types,
                 const SublayerRegistry<B>& known)
      : Model<B>(weights, resolve_model(objective, wanted, types.first.infos, types.second.infos, known)),
        source_table_(this->part(wanted.tie_embeddings ? "embedding" : "source_embedding"), wanted),
        target_table_(wanted.tie_embeddings ? source_table_ : TokenTable<B>(this->part("target_embedding"), wanted)),
        output_(this->part("output"), wanted, target_table_),
        encoder_(this->part("encoder"), this->config(), wanted.layers, types.first, this->config().stack, known),
        decoder_(this->part("decoder"), this->config(), this->config().decoder_layers, types.second,
                 this->config().decoder_stack, known) {}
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
  Tower<B> encoder_;
  Tower<B> decoder_;
};

}  // namespace maskattn::detail
