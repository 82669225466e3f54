// Mask-Predict (Ghazvininejad et al. 2019): predict all tokens at once, and then the least certain ones again.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/decode/options.hpp"
#include "maskattn/decode/proposer.hpp"
#include "maskattn/decode/request.hpp"
#include "maskattn/models/cmlm.hpp"

namespace maskattn::detail {

/// One length that is tried for one sentence.
struct Draft {
  Index sentence;
  bool truncated;  ///< The likeliest length of all is above the limit.
  Tokens tokens;
  std::vector<double> confidences = std::vector<double>(tokens.size());  ///< Each token's log-probability.
  PoolVector<Index> places{};                                            ///< Those that the latest pass hid.

  /// Hides the tokens that pass `pass` of `passes` predicts.
  void hide(Index pass, Index passes) {
    places = every_index(std::ssize(tokens));
    std::ranges::stable_sort(places, {}, [&](Index t) { return confidences[t]; });
    places.resize(std::max<Index>(1, std::ssize(tokens) * (passes - pass) / passes));
    for (const Index t : places) tokens[t] = token::hidden;
  }

  MaskPredictPass shown(Index pass) const {
    MaskPredictPass state{pass + 1, tokens, confidences, {places.begin(), places.end()}};
    std::ranges::sort(state.predicted);
    return state;
  }

  Hypothesis hypothesis() const {
    const double total = std::accumulate(confidences.begin(), confidences.end(), 0.0);
    return {tokens, total, total / static_cast<double>(tokens.size()), truncated};
  }
};

/// A draft for each of every sentence's likeliest lengths. `limits` count the end token.
template <class Model>
std::vector<Draft> first_drafts(const Model& model, const typename Model::Encoded& encoded,
                                std::span<const Index> limits, const SearchOptions& options) {
  const auto logits = encoded.length_logits.value().to_vector();
  for (const double logit : logits) require_number(logit);
  const Index classes = encoded.length_logits.cols();
  std::vector<Draft> drafts;
  for (Index i = 0; i < std::ssize(limits); ++i) {
    const auto logit = [&](Index length) {
      return logits[i * classes + model.length_class(encoded.memory.sequences.length(i), length + 1)];
    };
    PoolVector<Index> lengths = every_index(classes);
    // The classes wrap round, so a length far above the source's stands for one below zero.
    const Index likeliest = std::ranges::max(lengths, {}, logit);
    const bool truncated = likeliest >= limits[i] && likeliest < encoded.memory.sequences.length(i) + classes / 2;
    const Index shortest = std::max<Index>(options.min_length, 1);
    require(shortest < limits[i], "search: min_length is ", shortest, ", but the limit is ", limits[i], " tokens");
    const auto allowed = std::span(lengths).subspan(shortest, limits[i] - shortest);
    const Index count = std::min(std::max(options.length_beam, options.n_best), std::ssize(allowed));
    std::ranges::partial_sort(allowed, allowed.begin() + count, {},
                              [&](Index length) { return std::pair(-logit(length), length); });
    for (const Index length : allowed.first(count)) drafts.push_back({i, truncated, Tokens(length)});
  }
  return drafts;
}

/// Each draft's own copy of its sentence's rows.
template <Backend B>
Packed<B> memory_of(std::span<const Draft> drafts, const Packed<B>& memory) {
  PoolVector<Token> rows;
  PoolVector<Index> lengths;
  for (const Draft& draft : drafts) {
    lengths.push_back(memory.sequences.length(draft.sentence));
    for (Index t = 0; t < lengths.back(); ++t) {
      rows.push_back(static_cast<Token>(memory.sequences.offset(draft.sentence) + t));
    }
  }
  return {embedding(memory.rows, rows), lengths};
}

/// One pass over all drafts. Only the hidden rows reach the output layer.
template <class Model, class B>
void refine(const Model& model, std::span<Draft> drafts, const Packed<B>& memory, Memo<B>& memo, Index pass,
            Index passes) {
  PoolVector<Token> rows;
  PoolVector<std::pair<Draft*, Index>> places;
  for (Index first = 0; Draft & draft : drafts) {
    draft.hide(pass, passes);
    for (const Index t : draft.places) {
      rows.push_back(static_cast<Token>(first + t));
      places.emplace_back(&draft, t);
    }
    first += std::ssize(draft.tokens) + 1;
  }
  const TokenBatch input(
      std::ssize(drafts), [&](Index i) -> const Tokens& { return drafts[i].tokens; }, TokenBatch::Marker::end_after);
  const Var<B> states = model.decode({.memo = &memo}, input, memory, rows);

  constexpr Index k = 3;  // two may be reserved
  const auto ordinary = [](const Candidate& c) { return c.token != token::hidden && c.token != token::end; };
  PoolVector<Candidate> best;
  for (Index first = 0; first < states.rows(); first += B::grain.loss_rows) {
    const Index count = std::min(B::grain.loss_rows, states.rows() - first);
    best.resize(count * (k + 1));
    B::top_k(best, model.logits({}, states.slice(0, first, count)).view().matrix(), k, token::unknown);
    for (Index i = 0; i < count; ++i) {
      const Candidate& chosen = *std::ranges::find_if(std::span(best).subspan(i * (k + 1)), ordinary);
      require_number(chosen.log_probability);
      const auto [draft, t] = places[first + i];
      draft->tokens[t] = chosen.token;
      draft->confidences[t] = chosen.log_probability;
    }
  }
}

/// For each chosen request, an output of each length that was tried, by falling mean log-probability.
template <class Model>
std::vector<std::vector<Hypothesis>> mask_predict(const Model& model, std::span<const Request> requests,
                                                  std::span<const Index> chosen, std::span<const Index> limits,
                                                  const SearchOptions& options) {
  const auto encoded = model.encode({}, TokenBatch::of_sources(requests, chosen, TokenBatch::Marker::both));
  std::vector<Draft> drafts = first_drafts(model, encoded, limits, options);
  const auto memory = memory_of(drafts, encoded.memory);
  Memo<typename Model::backend_type> memo;
  for (Index pass = 0; pass < options.passes; ++pass) {
    refine(model, drafts, memory, memo, pass, options.passes);
    for (const Draft& draft : drafts) {
      if (const auto& show = requests[chosen[draft.sentence]].on_pass) show(draft.shown(pass));
    }
  }

  std::vector<std::vector<Hypothesis>> found(chosen.size());
  for (const Draft& draft : drafts) found[draft.sentence].push_back(draft.hypothesis());
  for (auto& list : found) std::ranges::stable_sort(list, std::greater{}, &Hypothesis::score);
  return found;
}

}  // namespace maskattn::detail
