// Beam search or sampling for a batch of sentences, over anything that proposes next tokens.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/decode/beam.hpp"
#include "maskattn/decode/sampler.hpp"

namespace maskattn::detail {

/// Greedy search penalises logits, as sampling does, where a wider beam penalises log-probabilities.
inline std::unique_ptr<Searcher> searcher_for(const Rules& rules) {
  const SearchOptions& options = rules.options();
  if (options.sample || (rules.width() == 1 && options.has_penalties())) return std::make_unique<Sampler>(rules);
  return std::make_unique<Beam>(rules);
}

/// Shows the output's newest token to whoever listens, and says whether they want no more.
inline bool is_stopped(const Rules& rules, const Hypothesis& live) {
  const auto& on_token = rules.request().on_token;
  return on_token && !on_token(live.tokens.back());
}

/// For each sentence its samples, or all that its beam finished with. Sentences that finish leave the batch.
inline std::vector<Hypotheses> search(Proposer& proposer, std::span<const Rules> sentences) {
  std::vector<std::unique_ptr<Searcher>> searchers(sentences.size());
  std::ranges::transform(sentences, searchers.begin(), searcher_for);
  std::vector<Hypotheses> found(sentences.size());  // A sentence goes on while it has none.
  std::vector<Index> parents(sentences.size());
  std::iota(parents.begin(), parents.end(), 0);
  Tokens tokens(parents.size(), sentences.front().start());

  while (!parents.empty()) {
    Index k = 1;
    for (std::size_t i = 0; i < searchers.size(); ++i) {
      if (found[i].empty()) k = std::max(k, searchers[i]->prepare());
    }
    proposer.advance(parents, tokens, k);
    parents.clear();
    tokens.clear();
    for (Index i = 0, next_row = 0; i < std::ssize(searchers); ++i) {
      if (!found[i].empty()) continue;
      Searcher& searcher = *searchers[i];
      const Index first = std::exchange(next_row, next_row + std::ssize(searcher.live()));
      const std::vector<Index> own_parents = searcher.extend(proposer, first);
      if (searcher.live().empty()) {
        found[i] = searcher.finished();
        require(!found[i].empty(), "search: the model gives no token a chance");
      } else if (const Hypothesis& first_live = searcher.live().front(); is_stopped(sentences[i], first_live)) {
        found[i] = {sentences[i].stopped(first_live)};
      } else {
        for (const Index parent : own_parents) parents.push_back(first + parent);
        for (const Hypothesis& hypothesis : searcher.live()) tokens.push_back(hypothesis.tokens.back());
      }
    }
  }
  return found;
}

}  // namespace maskattn::detail
