// An autoregressive model as a `Proposer`, with a key/value cache.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/autodiff/cache.hpp"
#include "maskattn/decode/proposer.hpp"
#include "maskattn/decode/request.hpp"
#include "maskattn/layers/flow.hpp"
#include "maskattn/models/batch.hpp"

namespace maskattn::detail {

/// Turns the logits that `step` gives into candidates.
template <Backend B>
class LogitProposer : public Proposer {
 public:
  void advance(std::span<const Index> parents, std::span<const Token> tokens, Index k) final {
    logits_ = step(parents, tokens);
    on_host_.clear();
    k_ = std::min(k, logits_.cols());
    candidates_.resize(logits_.rows() * (k_ + 1));
    B::top_k(candidates_, logits_.view().matrix(), k_, token::end);
  }

  std::span<const Candidate> likeliest(Index row) const final {
    return std::span(candidates_).subspan(row * (k_ + 1), k_);
  }

  std::span<const double> log_probabilities(Index row) final {
    const double total = log_total(row);
    row_.resize(logits_.cols());
    std::ranges::transform(logits(row), row_.begin(), [&](double logit) { return logit - total; });
    return row_;
  }

  double log_probability(Index row, Token token) final { return at_token(logits(row), token) - log_total(row); }

 private:
  virtual Tensor<B> step(std::span<const Index> parents, std::span<const Token> tokens) = 0;

  std::span<const typename B::Scalar> logits(Index row) {
    if (on_host_.empty()) {
      on_host_.resize(logits_.size());
      B::download(on_host_, logits_.view().data());
    }
    return std::span(on_host_).subspan(row * logits_.cols(), logits_.cols());
  }

  double log_total(Index row) {
    const Candidate& best = likeliest(row).front();
    return logits(row)[best.token] - best.log_probability;
  }

  Tensor<B> logits_;
  Index k_ = 0;
  std::vector<Candidate> candidates_;
  std::vector<typename B::Scalar> on_host_;
  std::vector<double> row_;
};

/// Of a `Seq2Seq`, for the chosen requests.
template <class Model, class B = typename Model::backend_type>
class TranslationProposer : public LogitProposer<B> {
 public:
  TranslationProposer(const Model& model, std::span<const Request> requests, std::span<const Index> chosen)
      : model_(model),
        memory_(model.encode({}, TokenBatch::of_sources(requests, chosen, TokenBatch::Marker::end_after))),
        cache_(memory_.sequences) {}

 private:
  Tensor<B> step(std::span<const Index> parents, std::span<const Token> tokens) override {
    cache_.advance(parents);
    const Context<B> context{.cache = &cache_};
    return model_.logits(context, model_.decode(context, tokens, {}, memory_)).value();
  }

  const Model& model_;
  Packed<B> memory_;
  KeyValueCache<B> cache_;
};

/// Of a `LanguageModel`. The cache has one position for all its rows, so the prompts must be equally long.
template <class Model, class B = typename Model::backend_type>
class ContinuationProposer : public LogitProposer<B> {
 public:
  ContinuationProposer(const Model& model, std::span<const Request> requests, std::span<const Index> chosen)
      : model_(model), cache_(Sequences::uniform(std::ssize(chosen), 0)), unread_(chosen.size(), token::end) {
    const PoolVector<Index> rows = every_index(std::ssize(chosen));
    for (std::size_t t = 0; t < requests[chosen.front()].source.size(); ++t) {
      read(rows, unread_);
      for (const Index i : rows) unread_[i] = requests[chosen[i]].source[t];
    }
  }

 private:
  Var<B> read(std::span<const Index> parents, std::span<const Token> tokens) {
    cache_.advance(parents);
    return model_.decode({.cache = &cache_}, tokens);
  }

  Tensor<B> step(std::span<const Index> parents, std::span<const Token> tokens) override {
    const Tokens last = std::exchange(unread_, {});
    return model_.logits({}, read(parents, last.empty() ? tokens : last)).value();
  }

  const Model& model_;
  KeyValueCache<B> cache_;
  Tokens unread_;  ///< Each prompt's last token, which the first step takes in place of the start token.
};

}  // namespace maskattn::detail
