// The conditional masked language model (Ghazvininejad et al. 2019), which predicts a target's tokens all at once.
#pragma once

#include <span>

#include "maskattn/models/encoder_decoder.hpp"

namespace maskattn {

namespace token {
/// Stands for a token that a `Cmlm` is to predict. Its decoder has no other use for the start token.
inline constexpr Token hidden = start;
}  // namespace token

/// Examples as a `Cmlm` learns from them. Of a target's N tokens n are hidden, with n uniform from 1 to N.
struct MaskedBatch {
  TokenBatch source;  ///< Each with the length slot in front.
  detail::PoolVector<Token> hidden_rows{};
  detail::PoolVector<Token> hidden_tokens{};
  TokenBatch input;  ///< The targets with their gaps, and the end token.

  MaskedBatch(std::span<const Example> all, const Rng& rng)
      : MaskedBatch(all, detail::every_index(std::ssize(all)), rng) {}

  /// What an example hides depends on `rng` and its place in the corpus, not on the batch.
  MaskedBatch(std::span<const Example> corpus, std::span<const Index> chosen, const Rng& rng)
      : source(TokenBatch::of_sources(corpus, chosen, TokenBatch::Marker::both)), input(hide(corpus, chosen, rng)) {}

  Index predicted() const { return std::ssize(hidden_tokens); }

 private:
  TokenBatch hide(std::span<const Example> corpus, std::span<const Index> chosen, const Rng& rng) {
    Index first_row = 0;
    const detail::PoolVector<Index> ids = detail::places_of(corpus, chosen);
    const auto with_gaps = [&](Index i) {
      const Tokens& target = corpus[chosen[i]].target;
      detail::require(!target.empty(), "MaskedBatch: example ", chosen[i], " has no target token to hide");
      const Rng own = rng.fold(ids[i]);
      detail::PoolVector<Index> places = detail::every_index(std::ssize(target));
      own.fold("places").shuffle(places);
      places.resize(1 + own.bits() % target.size());

      detail::PoolVector<Token> shown(target.begin(), target.end());
      for (const Index t : places) {
        hidden_rows.push_back(static_cast<Token>(first_row + t));
        hidden_tokens.push_back(target[t]);
        shown[t] = token::hidden;
      }
      first_row += std::ssize(target) + 1;
      return shown;
    };
    return {std::ssize(chosen), with_gaps, TokenBatch::Marker::end_after, ids};
  }
};

namespace detail {

template <Backend B>
class CmlmOn : public EncoderDecoder<B> {
 public:
  static constexpr Objective objective = Objective::cmlm;
  using Batch = MaskedBatch;

  struct Encoded {
    Packed<B> memory;      ///< Without the length slots.
    Var<B> length_logits;  ///< A row for each source. `length_class` gives a length's column.
  };

  /// The target's length less the source's, wrapped round. So what is learned at one source length serves all.
  Token length_class(Index source_length, Index target_length) const {
    const Index classes = this->config().max_positions;
    return static_cast<Token>((classes + target_length - source_length) % classes);
  }

  /// The sources have both markers. The start token is the length slot.
  Encoded encode(const Context<B>& context, const TokenBatch& source) const {
    const Sequences& all = source.sequences();
    PoolVector<Token> slots;
    PoolVector<Token> others;
    PoolVector<Index> lengths;
    for (Index i = 0; i < all.count(); ++i) {
      require(all.length(i) > 0 && source.tokens()[all.offset(i)] == token::start, "Cmlm: source ", i,
              " has no length slot; pack the sources with Marker::both");
      slots.push_back(static_cast<Token>(all.offset(i)));
      for (Index row = all.offset(i) + 1; row < all.offset(i + 1); ++row) others.push_back(static_cast<Token>(row));
      lengths.push_back(all.length(i) - 1);
    }
    const Var<B> states = this->run_encoder(context, source);
    return {{embedding(states, others), lengths}, length_(context, embedding(states, slots))};
  }

  /// The decoder's state at each of the `rows` of the input, all of which it sees.
  Var<B> decode(const Context<B>& context, const TokenBatch& input, const Packed<B>& memory,
                std::span<const Token> rows) const {
    return embedding(this->run_decoder(context, input.tokens(), {input.sequences(), false, memory}), rows);
  }

  /// Summed over the hidden tokens and the lengths. The options and the surprisals are the hidden tokens' alone.
  Loss<B> loss(const Context<B>& context, const MaskedBatch& batch, const LossOptions& options = {}) const {
    Encoded encoded;  // of the last pass
    const auto states = [&](const Context<B>& pass) {
      encoded = encode(pass, batch.source);
      return decode(pass, batch.input, encoded.memory, batch.hidden_rows);
    };
    const Loss<B> tokens = this->output().loss(context, states, batch.hidden_tokens, options);
    PoolVector<Token> classes;
    for (Index i = 0; i < batch.input.sequences().count(); ++i) {
      classes.push_back(length_class(encoded.memory.sequences.length(i), batch.input.sequences().length(i)));
    }
    return {tokens.total + cross_entropy(encoded.length_logits, classes).total, tokens.surprisals};
  }

 protected:
  CmlmOn(const ModelConfig& config, InitialWeights weights, const StackTypes<B>& types,
         const SublayerRegistry<B>& known);

 private:
  Linear<B> length_;
};

template <Backend B>
CmlmOn<B>::CmlmOn(const ModelConfig& config, InitialWeights weights, const StackTypes<B>& types,
                  const SublayerRegistry<B>& known)
    : EncoderDecoder<B>(objective, config, weights, types, known),
      length_(this->part("length"), config.dim, config.max_positions) {}

}  // namespace detail

/// As in `Cmlm<Stack<DMAN, SAN, FFN>, Stack<DMAN, SAN, CCAN, FFN>>`. It has a `Seq2Seq`'s parameters, and a layer that
/// predicts the length. `generate` decodes it by Mask-Predict.
template <class EncoderStack, class DecoderStack, Backend B = Cpu<float>>
struct Cmlm : detail::WithStacks<detail::CmlmOn<B>, EncoderStack, DecoderStack> {
  using detail::WithStacks<detail::CmlmOn<B>, EncoderStack, DecoderStack>::WithStacks;
};

/// The model whose stacks are named by its config, as in the program and in saved models.
template <class B = Cpu<float>>
struct AnyCmlm : Cmlm<AnyStack, AnyStack, B> {
  using Cmlm<AnyStack, AnyStack, B>::Cmlm;
};

template <class EncoderStack, class DecoderStack, Backend B>
struct detail::FindCore<Cmlm<EncoderStack, DecoderStack, B>> : std::type_identity<detail::CmlmOn<B>> {};
template <class B>
struct detail::FindCore<AnyCmlm<B>> : std::type_identity<detail::CmlmOn<B>> {};

}  // namespace maskattn
