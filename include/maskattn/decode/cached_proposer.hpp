// An autoregressive model as a `Proposer`, with a key/value cache.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/attention/cache.hpp"
#include "maskattn/decode/proposer.hpp"
#include "maskattn/decode/request.hpp"
#include "maskattn/layers/flow.hpp"
#include "maskattn/models/batch.hpp"
#include "maskattn/models/token_table.hpp"

namespace maskattn::detail {

/// Turns the states that `step` gives into candidates. The logits are stored only if the search asks about them.
template <class Model, class B = typename Model::backend_type>
class LogitProposer : public Proposer {
 public:
  explicit LogitProposer(const Model& model) : model_(model) {}

  void advance(std::span<const Index> parents, std::span<const Token> tokens, Index k) final {
    states_ = step(parents, tokens);
    logits_ = {};
    [[maybe_unused]] const bool was_asked = !on_host_.empty();  // and so will probably be asked again
    on_host_.clear();
    if constexpr (HasPlainLogits<Model>) {
      if (!was_asked) {
        resize_candidates(std::min(k, model_.output().tokens()));
        return model_.output().top_k(candidates_, states_, k_, token::end);
      }
    }
    resize_candidates(std::min(k, all_logits().cols()));
    B::top_k(candidates_, all_logits().view().matrix(), k_, token::end);
  }

  std::span<const Candidate> likeliest(Index row) const final {
    return std::span(candidates_).subspan(row * (k_ + 1), k_);
  }

  std::span<const double> log_probabilities(Index row) final {
    const double total = log_total(row);
    row_.resize(all_logits().cols());
    std::ranges::transform(logits(row), row_.begin(), [&](double logit) { return logit - total; });
    return row_;
  }

  double log_probability(Index row, Token token) final { return at_token(logits(row), token) - log_total(row); }

  double log_total(Index row) final {
    const Candidate& best = likeliest(row).front();
    return logits(row)[best.token] - best.log_probability;
  }

 protected:
  const Model& model() const { return model_; }

 private:
  virtual Var<B> step(std::span<const Index> parents, std::span<const Token> tokens) = 0;
  virtual Context<B> context() { return {}; }

  void resize_candidates(Index k) {
    k_ = k;
    candidates_.resize(states_.rows() * (k + 1));
  }

  const Tensor<B>& all_logits() {
    if (!logits_.defined()) logits_ = model_.logits(context(), states_).value();
    return logits_;
  }

  std::span<const typename B::Scalar> logits(Index row) {
    if (on_host_.empty()) {
      on_host_.resize(all_logits().size());
      B::download(on_host_, logits_.view().data());
    }
    return std::span(on_host_).subspan(row * logits_.cols(), logits_.cols());
  }

  const Model& model_;
  Var<B> states_;
  Tensor<B> logits_;
  Index k_ = 0;
  std::vector<Candidate> candidates_;
  std::vector<typename B::Scalar> on_host_;
  std::vector<double> row_;
};

/// Of a `Seq2Seq`, for the chosen requests.
template <class Model, class B = typename Model::backend_type>
class TranslationProposer : public LogitProposer<Model> {
 public:
  TranslationProposer(const Model& model, std::span<const Request> requests, std::span<const Index> chosen,
                      const CacheOptions& options = {})
      : LogitProposer<Model>(model),
        memory_(model.encode({}, TokenBatch::of_sources(requests, chosen, TokenBatch::Marker::end_after))),
        cache_(memory_.sequences, options) {}

 private:
  Var<B> step(std::span<const Index> parents, std::span<const Token> tokens) override {
    cache_.advance(parents);
    return this->model().decode(context(), tokens, {}, memory_);
  }

  Context<B> context() override { return {.cache = &cache_}; }

  Packed<B> memory_;
  KeyValueCache<B> cache_;
};

/// Of a `LanguageModel`. The cache has one position for all its rows, so the prompts must be equally long.
template <class Model, class B = typename Model::backend_type>
class ContinuationProposer : public LogitProposer<Model> {
 public:
  /// It borrows the prompts.
  ContinuationProposer(const Model& model, std::span<const Tokens> prompts, const CacheOptions& options = {})
      : LogitProposer<Model>(model), prompts_(prompts), options_(options) {}

 private:
  Var<B> step(std::span<const Index> parents, std::span<const Token> tokens) override {
    if (!cache_) return read_prompts();
    try {
      return read(parents, tokens);
    } catch (const MissingPast&) {  // A sublayer keeps state in steps, but has left none of the prompts.
      if (cache_->position() > std::ssize(prompts_.front())) throw;
      read_prompts_in_steps();
      return read(parents, tokens);
    }
  }

  /// In one pass. Returns the state after each one's last token.
  Var<B> read_prompts() {
    const Sequences sequences = new_cache().begin_prompts(std::ssize(prompts_.front()));
    const TokenBatch batch(prompts_, TokenBatch::Marker::none);
    const Var<B> states = this->model().decode({.prompt_cache = cache_.get()}, batch.tokens(), sequences);
    Tokens last_rows;
    for (Index i = 1; i <= sequences.count(); ++i) last_rows.push_back(static_cast<Token>(sequences.offset(i) - 1));
    return embedding(states, last_rows);
  }

  void read_prompts_in_steps() {
    new_cache();
    const PoolVector<Index> rows = every_index(std::ssize(prompts_));
    Tokens tokens(prompts_.size());
    for (std::size_t t = 0; t < prompts_.front().size(); ++t) {
      for (const Index i : rows) tokens[i] = prompts_[i][t];
      read(rows, tokens);
    }
  }

  Var<B> read(std::span<const Index> parents, std::span<const Token> tokens) {
    cache_->advance(parents);
    return this->model().decode({.cache = cache_.get()}, tokens);
  }

  KeyValueCache<B>& new_cache() {
    cache_ = std::make_unique<KeyValueCache<B>>(Sequences::uniform(std::ssize(prompts_), 0), options_);
    return *cache_;
  }

  std::span<const Tokens> prompts_;
  CacheOptions options_;
  std::unique_ptr<KeyValueCache<B>> cache_;
};

}  // namespace maskattn::detail
