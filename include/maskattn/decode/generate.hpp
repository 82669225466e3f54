// Token ids in, token ids out: batched search on a model of any kind.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/decode/cached_proposer.hpp"
#include "maskattn/decode/mask_predict.hpp"
#include "maskattn/decode/search.hpp"
#include "maskattn/models/text_blocks.hpp"

namespace maskattn {
namespace detail {

/// Throws if a request asks for what this kind of model, or this search, cannot do.
inline void check_request(const Request& request, const SearchOptions& options, Objective objective) {
  require(objective != Objective::cmlm || (request.prefix.empty() && request.terms.empty() && !request.grammar),
          "this is ", in_words(objective), ", but a prefix, required terms and a grammar need an autoregressive one");
  require(objective == Objective::cmlm || !request.on_pass, "this is ", in_words(objective),
          ", but a request's on_pass is for Mask-Predict");
  require(!request.grammar || request.terms.empty(), "search: a request has both a grammar and required terms");
  require(!request.grammar || !options.has_token_rules(),
          "search: a grammar alone says which tokens may come, so a parser takes no penalty, banned token, other end "
          "token or no_copy");
  require(request.max_length == 0 || request.max_length > 1, "search: a request's max_length is ", request.max_length);
  require(!request.on_token || (objective != Objective::cmlm && options.follows_one_output() && request.terms.empty()),
          "search: a request's on_token needs greedy search or one sample, and no required terms");
}

/// The most tokens of a request's output, with the end token. A prefix is never cut. `prompt` counts the tokens that a
/// language model has read before, and is 0 for other models.
inline Index length_limit(const Request& request, const SearchOptions& options, Index prompt, Index max_positions) {
  const Index source = std::ssize(request.source);
  const Index prefix = std::ssize(request.prefix);
  const Index available = max_positions - std::max<Index>(0, prompt - 1);
  require(available > prefix, "search: the ", max_positions - available + prefix,
          " given tokens leave no room within the model's max_positions, ", max_positions);

  Index wanted = request.max_length > 0 ? request.max_length : options.max_length;
  if (wanted == 0 && options.max_total > 0) {
    require(options.leaves_room_after(prompt), "search: a prompt of ", prompt,
            " tokens leaves no room within setting max_total, ", options.max_total);
    wanted = options.max_total - prompt;
  } else if (wanted == 0) {
    wanted = prompt > 0 ? available : 2 * std::max(source, options.min_length) + 10 + prefix;
    for (const Tokens& term : request.terms) wanted += std::ssize(term);
  }
  return std::clamp(wanted, prefix + 1, available);
}

/// The requests that need a search, in batches of like length, as those finish together.
inline std::vector<std::vector<Index>> batches_of(std::span<const Request> requests, Index size, Objective objective) {
  const auto length = [&](Index i) { return requests[i].source.size(); };
  PoolVector<Index> order = every_index(std::ssize(requests));
  std::ranges::stable_sort(order, {}, length);
  const bool continues = objective == Objective::lm;
  const auto is_full = [&](const std::vector<Index>& batch, Index next) {
    constexpr std::size_t most_prompt_tokens = 16384;  // which bounds the cache of a batch of long prompts
    const bool fits = length(next) == length(batch[0]) && (batch.size() + 1) * length(next) <= most_prompt_tokens;
    return std::ssize(batch) == size || (continues && !fits);
  };
  std::vector<std::vector<Index>> batches;
  for (const Index i : order) {
    if (length(i) == 0 && !continues) continue;
    if (batches.empty() || is_full(batches.back(), i)) batches.emplace_back();
    batches.back().push_back(i);
  }
  return batches;
}

template <class Model>
std::vector<Hypotheses> search_batch(const Model& model, std::span<const Request> requests,
                                     std::span<const Index> chosen, const SearchOptions& options,
                                     const std::shared_ptr<const BannedRuns>& banned) {
  constexpr Objective objective = objective_of<Model>;
  const ModelConfig& config = model.config();
  std::vector<Tokens> prompts;
  std::vector<Index> limits;
  for (const Index i : chosen) {
    check_request(requests[i], options, objective);
    prompts.push_back(objective == Objective::lm ? prompt_of(requests[i].source, config) : Tokens());
    limits.push_back(length_limit(requests[i], options, std::ssize(prompts.back()), config.max_positions));
  }
  if constexpr (objective == Objective::cmlm) {
    return mask_predict(model, requests, chosen, limits, options);
  } else {
    std::vector<Rules> rules;
    for (std::size_t n = 0; n < chosen.size(); ++n) {
      const Request& request = requests[chosen[n]];
      rules.emplace_back(request, options, limits[n], request.id.value_or(chosen[n]), markers_of(config), banned,
                         Prompt{prompts[n], objective == Objective::lm && !config.end_before_prompt});
    }
    const CacheOptions cache{.bf16 = options.bf16_cache};
    if constexpr (objective == Objective::lm) {
      ContinuationProposer<Model> proposer(model, prompts, cache);
      return search(proposer, rules);
    } else {
      TranslationProposer<Model> proposer(model, requests, chosen, cache);
      return search(proposer, rules);
    }
  }
}

/// All that the search for each request finished with, which may be more than `n_best`.
template <class Model>
std::vector<Hypotheses> search_all(const Model& model, std::span<const Request> requests,
                                   const SearchOptions& options) {
  check_for(options, objective_of<Model>);
  check_token_ids(options, model.config().vocabulary);
  const auto banned = std::make_shared<const BannedRuns>(options.banned);
  const auto batches = batches_of(requests, options.batch_size, objective_of<Model>);
  std::vector<Hypotheses> results(requests.size(), Hypotheses(1));
  Model::backend_type::for_each(std::ssize(batches), [&](Index batch) {
    std::vector<Hypotheses> found = search_batch(model, requests, batches[batch], options, banned);
    for (std::size_t i = 0; i < found.size(); ++i) results[batches[batch][i]] = std::move(found[i]);
  });
  return results;
}

}  // namespace detail

/// For each request its `n_best` outputs, which are distinct and best first, or fewer if the search found no more.
/// Samples are independent, and so neither. A `Cmlm` is decoded by Mask-Predict, and a `LanguageModel` continues the
/// source. For the others an empty source gives one empty output.
///
/// A request's result depends neither on those beside it nor on the number of threads.
template <class Model>
std::vector<std::vector<Hypothesis>> generate_n_best(const Model& model, std::span<const Request> requests,
                                                     const SearchOptions& options = {}) {
  std::vector<std::vector<Hypothesis>> lists = detail::search_all<detail::CoreOf<Model>>(model, requests, options);
  for (auto& list : lists) list.resize(std::min(std::ssize(list), options.n_best));
  return lists;
}

/// The first of those outputs for each source.
template <class Model>
std::vector<Hypothesis> generate(const Model& model, std::span<const Tokens> sources,
                                 const SearchOptions& options = {}) {
  std::vector<Request> requests(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) requests[i].source = sources[i];
  std::vector<Hypothesis> best;
  best.reserve(sources.size());
  for (auto& list : detail::search_all<detail::CoreOf<Model>>(model, requests, options))
    best.push_back(std::move(list.front()));
  return best;
}

}  // namespace maskattn
