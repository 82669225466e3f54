// Token sequences packed end to end, with the start and end tokens that a model expects.
#pragma once

#include <algorithm>
#include <concepts>
#include <numeric>
#include <span>
#include <vector>

#include "maskattn/core/pool.hpp"
#include "maskattn/core/sequences.hpp"
#include "maskattn/core/tokens.hpp"
#include "maskattn/layers/distances.hpp"

namespace maskattn {
namespace detail {

/// What tells the chosen examples or requests apart for dropout.
template <class Item>
PoolVector<Index> places_of(std::span<const Item> all, std::span<const Index> chosen) {
  PoolVector<Index> places(chosen.begin(), chosen.end());
  for (Index& i : places) {
    require(i >= 0 && i < std::ssize(all), "there is no example ", i, " among ", all.size());
    if constexpr (std::same_as<Item, Example>) i = all[i].place < 0 ? i : all[i].place;
  }
  return places;
}

}  // namespace detail

class TokenBatch {
 public:
  /// Which reserved tokens each sequence gets.
  enum class Marker { start_before, end_after, both, none };

  TokenBatch(std::span<const Tokens> all, Marker marker)
      : TokenBatch(
            std::ssize(all), [&](Index i) -> const Tokens& { return all[i]; }, marker) {}

  /// `count` sequences, the i-th of which is `get(i)`. `Sequences` explains `ids`.
  template <class Get>
  TokenBatch(Index count, const Get& get, Marker marker, std::span<const Index> ids = {}) : marker_(marker) {
    detail::PoolVector<Index> lengths;
    for (Index i = 0; i < count; ++i) {
      const Index first = std::ssize(tokens_);
      const auto& sequence = get(i);
      tokens_.insert(tokens_.end(), before(marker), token::start);
      tokens_.insert(tokens_.end(), sequence.begin(), sequence.end());
      tokens_.insert(tokens_.end(), after(marker), token::end);
      lengths.push_back(std::ssize(tokens_) - first);
    }
    sequences_ = Sequences(lengths, ids);
  }

  /// The sources of the chosen examples or requests, with the distances in their trees if they have any.
  template <class Item>
  static TokenBatch of_sources(std::span<const Item> all, std::span<const Index> chosen, Marker marker) {
    const auto source = [&](Index i) -> const Tokens& { return all[chosen[i]].source; };
    TokenBatch batch(std::ssize(chosen), source, marker, detail::places_of(all, chosen));
    if (std::ranges::all_of(chosen, [&](Index i) { return all[i].tree.parents.empty(); })) return batch;
    for (const Index i : chosen) {
      detail::require(all[i].tree.words.size() == all[i].source.size(), "source ", i, " has ", all[i].source.size(),
                      " tokens, but its tree gives the words of ", all[i].tree.words.size());
      batch.distances_.push_back(token_distances(all[i].tree, before(marker), after(marker)));
    }
    return batch;
  }

  std::span<const Token> tokens() const { return tokens_; }

  /// With a model's own ids in the places of the markers.
  detail::PoolVector<Token> tokens(const detail::Markers& markers) const {
    detail::PoolVector<Token> all = tokens_;
    for (Index i = 0; i < sequences_.count(); ++i) {
      if (before(marker_) > 0) all[sequences_.offset(i)] = markers.start;
      if (after(marker_) > 0) all[sequences_.offset(i + 1) - 1] = markers.end;
    }
    return all;
  }

  const Sequences& sequences() const { return sequences_; }

  /// One matrix for each sequence, or none at all.
  const std::vector<DistanceMatrix>& distances() const { return distances_; }

 private:
  static Index before(Marker marker) { return marker == Marker::start_before || marker == Marker::both ? 1 : 0; }
  static Index after(Marker marker) { return marker == Marker::end_after || marker == Marker::both ? 1 : 0; }

  Marker marker_;
  detail::PoolVector<Token> tokens_;
  Sequences sequences_;
  std::vector<DistanceMatrix> distances_;
};

namespace detail {

inline PoolVector<Index> every_index(Index count) {
  PoolVector<Index> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace detail

/// Examples as a `Seq2Seq` learns from them.
struct PairBatch {
  TokenBatch source;
  TokenBatch input;   ///< What the decoder reads: the target, one position late.
  TokenBatch target;  ///< What it should predict.

  explicit PairBatch(std::span<const Example> all) : PairBatch(all, detail::every_index(std::ssize(all))) {}

  /// The chosen examples of a corpus. Their dropout depends on their places in it, not on the batch.
  PairBatch(std::span<const Example> corpus, std::span<const Index> chosen)
      : source(TokenBatch::of_sources(corpus, chosen, TokenBatch::Marker::end_after)),
        input(targets(corpus, chosen, TokenBatch::Marker::start_before)),
        target(targets(corpus, chosen, TokenBatch::Marker::end_after)) {}

  /// How many tokens the loss sums over.
  Index predicted() const { return std::ssize(target.tokens()); }

 private:
  static TokenBatch targets(std::span<const Example> corpus, std::span<const Index> chosen, TokenBatch::Marker marker) {
    return {std::ssize(chosen), [&](Index i) -> const Tokens& { return corpus[chosen[i]].target; }, marker,
            detail::places_of(corpus, chosen)};
  }
};

namespace detail {

/// What `Model::loss` takes: a `PairBatch`, unless the model names a `Batch`. That may draw from `rng`.
template <class Model>
auto batch_for(std::span<const Example> corpus, std::span<const Index> chosen,
               [[maybe_unused]] const Rng& rng = Rng()) {
  if constexpr (!requires { typename Model::Batch; }) {
    return PairBatch(corpus, chosen);
  } else if constexpr (std::constructible_from<typename Model::Batch, decltype(corpus), decltype(chosen), Rng>) {
    return typename Model::Batch(corpus, chosen, rng);
  } else {
    return typename Model::Batch(corpus, chosen);
  }
}

}  // namespace detail
}  // namespace maskattn
