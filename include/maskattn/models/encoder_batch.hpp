// Texts packed end to end for a `TextEncoder`, with their labels if it is to learn from them.
#pragma once

#include <algorithm>
#include <span>

#include "maskattn/models/batch.hpp"
#include "maskattn/models/encoder_text.hpp"

namespace maskattn {

struct EncoderBatch {
  TokenBatch input;
  Sequences texts;                     ///< One row for each text, as after the pooling.
  detail::PoolVector<Token> types;     ///< Of each token.
  detail::PoolVector<Index> unpooled;  ///< Of each text.
  detail::PoolVector<Token> labelled_rows{};
  detail::PoolVector<Token> labels{};  ///< Of those rows.

  explicit EncoderBatch(std::span<const EncoderText> all)
      : EncoderBatch(std::ssize(all), [&](Index i) -> const Tokens& { return all[i].tokens; }, {}) {
    for (Index i = 0; i < std::ssize(all); ++i) {
      const EncoderText& text = all[i];
      detail::require(text.types.empty() || text.types.size() == text.tokens.size(), "EncoderBatch: text ", i, " has ",
                      text.tokens.size(), " tokens, but ", text.types.size(), " types");
      detail::require(text.unpooled >= 0 && text.unpooled < std::ssize(text.tokens), "EncoderBatch: text ", i, " has ",
                      text.tokens.size(), " tokens, of which ", text.unpooled, " are not to be pooled");
      std::ranges::copy(text.types, types.begin() + sequences().offset(i));
      unpooled[i] = text.unpooled;
    }
  }

  /// Of examples that `labelled` has made.
  explicit EncoderBatch(std::span<const Example> all) : EncoderBatch(all, detail::every_index(std::ssize(all))) {}

  EncoderBatch(std::span<const Example> corpus, std::span<const Index> chosen)
      : EncoderBatch(
            std::ssize(chosen), [&](Index i) -> const Tokens& { return corpus[chosen[i]].source; },
            detail::places_of(corpus, chosen)) {
    for (Index i = 0; i < std::ssize(chosen); ++i) {
      const Tokens& target = corpus[chosen[i]].target;
      detail::require(std::ssize(target) == sequences().length(i), "EncoderBatch: example ", chosen[i], " has ",
                      sequences().length(i), " tokens, but ", target.size(), " labels. Make it with labelled()");
      for (Index t = 0; t < std::ssize(target); ++t) {
        if (target[t] == 0) continue;
        labelled_rows.push_back(static_cast<Token>(sequences().offset(i) + t));
        labels.push_back(target[t] + no_label);
      }
    }
  }

  const Sequences& sequences() const { return input.sequences(); }

  /// RoBERTa's position for each token. That of the padding token is its id, and the others count on from there.
  detail::PoolVector<Token> positions_after(Token padding) const {
    detail::PoolVector<Token> positions;
    for (Index i = 0; i < texts.count(); ++i) {
      Token last = padding;
      for (const Token id : input.tokens().subspan(sequences().offset(i), sequences().length(i))) {
        positions.push_back(id == padding ? padding : ++last);
      }
    }
    return positions;
  }

  /// How many labels the loss sums over.
  Index predicted() const { return std::ssize(labels); }

 private:
  EncoderBatch(Index count, const auto& tokens_of, std::span<const Index> ids)
      : input(count, tokens_of, TokenBatch::Marker::none, ids),
        texts(detail::PoolVector<Index>(count, 1), ids),
        types(input.tokens().size()),
        unpooled(count) {}
};

}  // namespace maskattn
