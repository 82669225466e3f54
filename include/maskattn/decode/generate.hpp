// Token ids in, token ids out: batched search on a model, with a key/value cache.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "maskattn/autodiff/cache.hpp"
#include "maskattn/decode/search.hpp"
#include "maskattn/layers/flow.hpp"
#include "maskattn/models/batch.hpp"

namespace maskattn {
namespace detail {

template <class Model>
class CachedProposer {
 public:
  using B = typename Model::backend_type;

  CachedProposer(const Model& model, const TokenBatch& sources)
      : model_(model), memory_(model.encode({}, sources)), cache_(sources.sequences()) {}

  std::span<const Candidate> next(std::span<const Index> parents, std::span<const Token> tokens, Index k) {
    cache_.advance(parents);
    const Context<B> context{.cache = &cache_};
    const Var<B> logits = model_.logits(context, model_.decode(context, tokens, {}, memory_));
    k = std::min(k, logits.cols());
    candidates_.resize(logits.rows() * (k + 1));
    B::top_k(candidates_, logits.view().matrix(), k, token::end);
    return candidates_;
  }

 private:
  const Model& model_;
  Packed<B> memory_;
  KeyValueCache<B> cache_;
  std::vector<Candidate> candidates_;
};

}  // namespace detail

/// The best output for each source, in order. An empty source gives an empty output, and no other does. A sentence's
/// result depends neither on those beside it nor on the number of threads.
template <class Model>
std::vector<Hypothesis> generate(const Model& model, std::span<const Tokens> sources,
                                 const SearchOptions& options = {}) {
  options.check();
  std::vector<Index> order;
  for (Index i = 0; i < std::ssize(sources); ++i) {
    if (!sources[i].empty()) order.push_back(i);
  }
  // Sentences of like length finish together, which keeps a batch full.
  std::ranges::stable_sort(order, {}, [&](Index i) { return sources[i].size(); });

  std::vector<Hypothesis> results(sources.size());
  Model::backend_type::for_each(detail::ceil_div(std::ssize(order), options.batch_size), [&](Index batch) {
    const Index first = batch * options.batch_size;
    const auto chosen = std::span(order).subspan(first, std::min(options.batch_size, std::ssize(order) - first));
    std::vector<Index> limits;
    for (const Index i : chosen) {
      const Index wanted = options.max_length > 0 ? options.max_length : 2 * std::ssize(sources[i]) + 10;
      limits.push_back(std::min(wanted, model.config().max_positions));
    }
    const auto source = [&](Index i) -> const Tokens& { return sources[chosen[i]]; };
    detail::CachedProposer proposer(model, {std::ssize(chosen), source, TokenBatch::Marker::end_after});
    std::vector<Hypothesis> best = detail::search(proposer, limits, options);
    for (std::size_t i = 0; i < chosen.size(); ++i) results[chosen[i]] = std::move(best[i]);
  });
  return results;
}

}  // namespace maskattn
