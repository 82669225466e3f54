// Beam search or sampling for a batch of sentences, over anything that proposes next tokens.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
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

/// For each sentence its samples, or all that its beam finished with. Sentences that finish leave the batch.
inline std::vector<Hypotheses> search(Proposer& proposer, std::span<const Rules> sentences) {
  std::vector<std::unique_ptr<Searcher>> searchers(sentences.size());
  std::ranges::transform(sentences, searchers.begin(), searcher_for);
  std::vector<Index> parents(sentences.size());
  std::iota(parents.begin(), parents.end(), 0);
  Tokens tokens(parents.size(), sentences.front().start());

  while (!parents.empty()) {
    Index k = 1;
    for (const auto& searcher : searchers) k = std::max(k, searcher->prepare());
    proposer.advance(parents, tokens, k);
    parents.clear();
    tokens.clear();
    for (Index first = 0; const auto& searcher : searchers) {
      const Index count = std::ssize(searcher->live());
      if (count == 0) continue;
      for (const Index parent : searcher->extend(proposer, first)) parents.push_back(first + parent);
      for (const Hypothesis& hypothesis : searcher->live()) tokens.push_back(hypothesis.tokens.back());
      first += count;
    }
  }

  std::vector<Hypotheses> found;
  found.reserve(searchers.size());
  for (const auto& searcher : searchers) {
    require(!found.emplace_back(searcher->finished()).empty(), "search: the model gives no token a chance");
  }
  return found;
}

}  // namespace maskattn::detail
