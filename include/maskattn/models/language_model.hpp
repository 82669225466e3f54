// A causal stack that predicts the next token of a text, in which the end token closes each line.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "maskattn/models/batch.hpp"
#include "maskattn/models/text_blocks.hpp"
#include "maskattn/models/token_table.hpp"
#include "maskattn/models/with_stacks.hpp"

namespace maskattn {

/// Examples as a `LanguageModel` learns from them. It reads the source and predicts the target, and adds no token to
/// either. An empty source stands for `token::end`, which starts a line unless the model is a pretrained one.
struct TextBatch {
  detail::PoolVector<Token> target_rows{};
  detail::PoolVector<Token> target_tokens{};
  TokenBatch input;

  explicit TextBatch(std::span<const Example> all) : TextBatch(all, detail::every_index(std::ssize(all))) {}
  TextBatch(std::span<const Example> corpus, std::span<const Index> chosen) : input(join(corpus, chosen)) {}

  Index predicted() const { return std::ssize(target_tokens); }

 private:
  TokenBatch join(std::span<const Example> corpus, std::span<const Index> chosen) {
    Index first_row = 0;
    const auto joined = [&](Index i) {
      const Example& example = corpus[chosen[i]];
      detail::PoolVector<Token> read(example.source.begin(), example.source.end());
      if (read.empty()) read.push_back(token::end);
      for (const Token next : example.target) {
        target_rows.push_back(static_cast<Token>(first_row + std::ssize(read) - 1));
        target_tokens.push_back(next);
        read.push_back(next);
      }
      read.pop_back();
      first_row += std::ssize(read);
      return read;
    };
    return {std::ssize(chosen), joined, TokenBatch::Marker::none, detail::places_of(corpus, chosen)};
  }
};

namespace detail {

template <Backend B>
class LanguageModelOn : public Model<B> {
 public:
  static constexpr Objective objective = Objective::lm;
  using Batch = TextBatch;

  /// The state after each token. With a cache in the context, each token is the next of one hypothesis.
  Var<B> decode(const Context<B>& context, std::span<const Token> tokens, const Sequences& sequences = {}) const {
    return decoder_(context, input_table_.embed(context, tokens), {sequences, true});
  }

  Var<B> logits(const Context<B>& context, const Var<B>& states) const { return output_.logits(context, states); }

  /// For the library's own search.
  const OutputLayer<B>& output() const { return output_; }

  /// Summed over the batch's target tokens.
  Loss<B> loss(const Context<B>& context, const TextBatch& batch, const LossOptions& options = {}) const {
    const auto states = [&](const Context<B>& pass) {
      const Var<B> all = decode(pass, batch.input.tokens(), batch.input.sequences());
      return all.rows() > batch.predicted() ? embedding(all, batch.target_rows) : all;
    };
    return output_.loss(context, states, batch.target_tokens, options);
  }

 protected:
  LanguageModelOn(const ModelConfig& config, InitialWeights weights, const StackTypes<B>& types,
                  const SublayerRegistry<B>& known);

 private:
  TokenTable<B> input_table_;
  OutputLayer<B> output_;
  Tower<B> decoder_;
};

template <Backend B>
LanguageModelOn<B>::LanguageModelOn(const ModelConfig& config, InitialWeights weights, const StackTypes<B>& types,
                                    const SublayerRegistry<B>& known)
    : Model<B>(weights, resolve_model(objective, config, types.first.infos, {}, known)),
      input_table_(this->part("embedding"), config),
      output_(this->part("output"), config, input_table_),
      decoder_(this->part("decoder"), this->config(), config.layers, types.first, this->config().stack, known) {}

}  // namespace detail

/// As in `LanguageModel<Stack<DMAN, SAN, FFN>>`. It has `layers` blocks of `stack`, and reads no decoder setting.
template <class Stack, Backend B = Cpu<float>>
struct LanguageModel : detail::WithStacks<detail::LanguageModelOn<B>, Stack> {
  using detail::WithStacks<detail::LanguageModelOn<B>, Stack>::WithStacks;
};

/// The model whose stack is named by its config, as in the program and in saved models.
template <class B = Cpu<float>>
struct AnyLanguageModel : LanguageModel<AnyStack, B> {
  using LanguageModel<AnyStack, B>::LanguageModel;
};

template <class Stack, Backend B>
struct detail::FindCore<LanguageModel<Stack, B>> : std::type_identity<detail::LanguageModelOn<B>> {};
template <class B>
struct detail::FindCore<AnyLanguageModel<B>> : std::type_identity<detail::LanguageModelOn<B>> {};

}  // namespace maskattn
