// A model as a search sees it: the log-probabilities of each hypothesis's next token.
#pragma once

#include <cmath>
#include <span>

#include "maskattn/backend/arguments.hpp"

namespace maskattn::detail {

inline void require_number(double log_probability) {
  require(!std::isnan(log_probability), "search: the model gives NaN; its weights are damaged");
}

/// The entry of a token that the caller chose.
template <class S>
double at_token(std::span<const S> by_token, Token token) {
  require(token >= 0 && token < std::ssize(by_token), "search: token ", token, " lies outside the ", by_token.size(),
          " entries of the vocabulary");
  require_number(by_token[token]);
  return by_token[token];
}

class Proposer {
 public:
  virtual ~Proposer() = default;

  /// Begins a step, in which row i is row `parents[i]` of the step before with `tokens[i]` added. In the first step
  /// the parents are the sentences, and the tokens the start token.
  virtual void advance(std::span<const Index> parents, std::span<const Token> tokens, Index k) = 0;

  /// A row's k likeliest tokens, best first, or fewer if the vocabulary is smaller.
  virtual std::span<const Candidate> likeliest(Index row) const = 0;

  /// By token, and valid until the next call. A plain beam search never asks, which spares a GPU the copy.
  virtual std::span<const double> log_probabilities(Index row) = 0;

  /// One of those.
  virtual double log_probability(Index row, Token token) { return at_token(log_probabilities(row), token); }

  /// A row's logits are its log-probabilities plus this.
  virtual double log_total(Index /*row*/) { return 0; }
};

}  // namespace maskattn::detail
