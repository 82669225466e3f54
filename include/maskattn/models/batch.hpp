// Token sequences packed end to end, with the start and end tokens that a model expects.
#pragma once

#include <numeric>
#include <span>

#include "maskattn/core/pool.hpp"
#include "maskattn/core/sequences.hpp"
#include "maskattn/core/tokens.hpp"

namespace maskattn {

class TokenBatch {
 public:
  /// Which reserved token each sequence gets.
  enum class Marker { start_before, end_after };

  TokenBatch(std::span<const Tokens> all, Marker marker)
      : TokenBatch(
            std::ssize(all), [&](Index i) -> const Tokens& { return all[i]; }, marker) {}

  /// `count` sequences, the i-th of which is `get(i)`. `Sequences` explains `ids`.
  template <class Get>
  TokenBatch(Index count, const Get& get, Marker marker, std::span<const Index> ids = {}) {
    detail::PoolVector<Index> lengths;
    for (Index i = 0; i < count; ++i) {
      const auto& sequence = get(i);
      if (marker == Marker::start_before) tokens_.push_back(token::start);
      tokens_.insert(tokens_.end(), sequence.begin(), sequence.end());
      if (marker == Marker::end_after) tokens_.push_back(token::end);
      lengths.push_back(std::ssize(sequence) + 1);
    }
    sequences_ = Sequences(lengths, ids);
  }

  std::span<const Token> tokens() const { return tokens_; }
  const Sequences& sequences() const { return sequences_; }

 private:
  detail::PoolVector<Token> tokens_;
  Sequences sequences_;
};

/// Examples as a `Seq2Seq` learns from them.
struct PairBatch {
  TokenBatch source;
  TokenBatch input;   ///< What the decoder reads: the target, one position late.
  TokenBatch target;  ///< What it should predict.

  explicit PairBatch(std::span<const Example> all) : PairBatch(all, every_index(std::ssize(all))) {}

  /// The chosen examples of a corpus. Their dropout depends on their places in it, not on the batch.
  PairBatch(std::span<const Example> corpus, std::span<const Index> chosen)
      : source(side(corpus, chosen, &Example::source, TokenBatch::Marker::end_after)),
        input(side(corpus, chosen, &Example::target, TokenBatch::Marker::start_before)),
        target(side(corpus, chosen, &Example::target, TokenBatch::Marker::end_after)) {}

 private:
  static detail::PoolVector<Index> every_index(Index count) {
    detail::PoolVector<Index> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  static TokenBatch side(std::span<const Example> corpus, std::span<const Index> chosen, Tokens Example::*member,
                         TokenBatch::Marker marker) {
    const auto get = [&](Index i) -> const Tokens& {
      detail::require(chosen[i] >= 0 && chosen[i] < std::ssize(corpus), "PairBatch: there is no example ", chosen[i],
                      " among ", corpus.size());
      return corpus[chosen[i]].*member;
    };
    return {std::ssize(chosen), get, marker, chosen};
  }
};

}  // namespace maskattn
