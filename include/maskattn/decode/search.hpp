// Beam search or sampling for a batch of sentences, over anything that proposes next tokens.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "maskattn/decode/beam.hpp"
#include "maskattn/decode/sampler.hpp"

namespace maskattn::detail {

using Hypotheses = std::vector<Hypothesis>;

/// Steps a `Beam` or a `Sampler` for each sentence. Those that finish leave the batch.
template <class Searcher>
std::vector<Hypotheses> search_with(Proposer& proposer, std::span<const Rules> sentences) {
  std::vector<Searcher> searchers(sentences.begin(), sentences.end());
  std::vector<Index> parents(sentences.size());
  std::iota(parents.begin(), parents.end(), 0);
  Tokens tokens(parents.size(), sentences.front().start());

  while (!parents.empty()) {
    Index k = 1;
    for (Searcher& searcher : searchers) k = std::max(k, searcher.prepare());
    proposer.advance(parents, tokens, k);
    parents.clear();
    tokens.clear();
    for (Index first = 0; Searcher & searcher : searchers) {
      const Index count = std::ssize(searcher.live());
      if (count == 0) continue;
      for (const Index parent : searcher.extend(proposer, first)) parents.push_back(first + parent);
      for (const Hypothesis& hypothesis : searcher.live()) tokens.push_back(hypothesis.tokens.back());
      first += count;
    }
  }

  std::vector<Hypotheses> found;
  found.reserve(searchers.size());
  for (const Searcher& searcher : searchers) {
    require(!found.emplace_back(searcher.finished()).empty(), "search: the model gives no token a chance");
  }
  return found;
}

/// For each sentence its samples, or all that its beam finished with.
inline std::vector<Hypotheses> search(Proposer& proposer, std::span<const Rules> sentences) {
  return sentences.front().options().sample ? search_with<Sampler>(proposer, sentences)
                                            : search_with<Beam>(proposer, sentences);
}

}  // namespace maskattn::detail
