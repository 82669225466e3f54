// An encoder of tokens, as BERT is: it gives a state for each token, and through its head an embedding or labels.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/models/encoder_head.hpp"
#include "maskattn/models/token_table.hpp"
#include "maskattn/models/with_stacks.hpp"

namespace maskattn {
namespace detail {

template <Backend B>
class TextEncoderOn : public Model<B> {
 public:
  using Batch = EncoderBatch;

  /// A row of `dim` columns for each token.
  Var<B> states(const Context<B>& context, const EncoderBatch& batch) const;

  /// What the head makes of the states: a row for each text, or without pooling for each token. With labels those are
  /// logits, and otherwise embeddings.
  Var<B> operator()(const Context<B>& context, const EncoderBatch& batch) const;

  /// The same as plain numbers, for any number of texts and on all cores. A text's do not depend on the other texts.
  std::vector<std::vector<float>> encode(std::span<const EncoderText> texts) const;

  /// The cross-entropy, summed over the batch's labels.
  Loss<B> loss(const Context<B>& context, const EncoderBatch& batch, const LossOptions& options = {}) const;

  /// What the names of its parameters begin with, as a part of a module.
  const std::string& prefix() const { return this->setup().prefix(); }

 protected:
  TextEncoderOn(const Setup<B>& source, const ModelConfig& config, const StackType<B>& type,
                const SublayerRegistry<B>& known);

 private:
  TokenTable<B> table_;
  std::optional<Embedding<B>> types_;
  Tower<B> tower_;
  EncoderHead<B> head_;
};

template <Backend B>
TextEncoderOn<B>::TextEncoderOn(const Setup<B>& source, const ModelConfig& config, const StackType<B>& type,
                                const SublayerRegistry<B>& known)
    : Model<B>(source, resolve_text_encoder(config, type.infos, known)),
      table_(this->part("embedding"), config),
      tower_(this->part("encoder"), this->config(), config.layers, type, this->config().stack, known),
      head_(this->part("head"), config) {
  if (config.token_types > 0) types_.emplace(this->part("types"), config.token_types, config.dim, init::normal(0.02));
}

template <Backend B>
Var<B> TextEncoderOn<B>::states(const Context<B>& context, const EncoderBatch& batch) const {
  Var<B> x = table_.embed(context, batch.input.tokens());
  if (types_) x = x + (*types_)(context, batch.types);
  const Token padding = this->config().padding_token;
  const PoolVector<Token> positions = padding >= 0 ? batch.positions_after(padding) : PoolVector<Token>();
  return tower_(context, std::move(x), {.sequences = batch.sequences(), .positions = positions});
}

template <Backend B>
Var<B> TextEncoderOn<B>::operator()(const Context<B>& context, const EncoderBatch& batch) const {
  return head_(context, states(context, batch), batch);
}

template <Backend B>
std::vector<std::vector<float>> TextEncoderOn<B>::encode(std::span<const EncoderText> texts) const {
  // Enough rows to pay for reading the weights, and few enough for a layer's results to stay in the cache.
  constexpr Index batch_rows = 384 * B::grain.shard;
  std::vector<Index> starts;
  for (Index i = 0, rows = 0; i < std::ssize(texts); ++i) {
    rows += std::ssize(texts[i].tokens);
    if (i > 0 && rows <= batch_rows) continue;
    starts.push_back(i);
    rows = std::ssize(texts[i].tokens);
  }
  starts.push_back(std::ssize(texts));

  std::vector<std::vector<float>> results(texts.size());
  B::for_each(std::ssize(starts) - 1, [&](Index part) {
    const EncoderBatch batch(texts.subspan(starts[part], starts[part + 1] - starts[part]));
    const Var<B> y = (*this)({}, batch);
    const auto numbers = y.value().to_vector();
    const Sequences& rows = head_.pools() ? batch.texts : batch.sequences();
    for (Index i = 0; i < rows.count(); ++i) {
      results[starts[part] + i].assign(numbers.begin() + rows.offset(i) * y.cols(),
                                       numbers.begin() + rows.offset(i + 1) * y.cols());
    }
  });
  return results;
}

template <Backend B>
Loss<B> TextEncoderOn<B>::loss(const Context<B>& context, const EncoderBatch& batch, const LossOptions& options) const {
  if (batch.predicted() == 0) {  // An observer still sees the pass.
    states(context, batch);
    return {Tensor<B>::zeros({1}), Tensor<B>::zeros({0})};
  }
  require(!this->config().head.labels.empty(), "TextEncoder: the batch has labels, but the setting labels is empty");
  const auto logits = [&](const Context<B>& pass) {
    const Var<B> all = (*this)(pass, batch);
    return head_.pools() ? all : embedding(all, batch.labelled_rows);
  };
  return cross_entropy(options.consistency > 0 ? two_passes(context, logits) : logits(context), batch.labels, options);
}

}  // namespace detail

/// BERT is `TextEncoder<Stack<SAN, FFN>>`. It has `layers` blocks of `stack` and the head that `ModelConfig::head`
/// describes, and reads no decoder setting.
template <class Stack, Backend B = Cpu<float>>
class TextEncoder : public detail::TextEncoderOn<B> {
 public:
  TextEncoder(const ModelConfig& config, InitialWeights weights,
              const SublayerRegistry<B>& known = detail::default_registry<B, Stack>())
      : TextEncoder(Setup<B>(weights), config, known) {}

  /// As a part of a `Module`.
  TextEncoder(const Setup<B>& source, const ModelConfig& config,
              const SublayerRegistry<B>& known = detail::default_registry<B, Stack>())
      : detail::TextEncoderOn<B>(source, config, Stack::template type<B>(), known) {}
};

template <class Stack, Backend B>
struct detail::FindCore<TextEncoder<Stack, B>> : std::type_identity<detail::TextEncoderOn<B>> {};

}  // namespace maskattn
