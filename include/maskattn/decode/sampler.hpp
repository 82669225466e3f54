// Sampling for one sentence, with a temperature, top-k, top-p and min-p.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/decode/rules.hpp"
#include "maskattn/decode/searcher.hpp"

namespace maskattn::detail {

/// Inverse-CDF sampling: the token at `quantile`, from 0 to 1, after the temperature, top-k, top-p and min-p.
inline Token draw(std::vector<Candidate> pool, const SearchOptions& options, double quantile) {
  if (options.top_k > 0 && options.top_k < std::ssize(pool)) {
    std::ranges::partial_sort(pool, pool.begin() + options.top_k, is_likelier);
    pool.resize(options.top_k);
  }
  const double peak = std::ranges::min(pool, is_likelier).log_probability;
  const auto weight = [&](const Candidate& c) { return std::exp((c.log_probability - peak) / options.temperature); };
  const auto total_weight = [&](std::span<const Candidate> some) {
    double sum = 0;
    for (const Candidate& c : some) sum += weight(c);
    return sum;
  };
  double total = total_weight(pool);

  std::span<Candidate> kept = pool;
  if (options.top_p < 1) {
    // A heap gives the few that are kept without sorting the rest.
    const auto less = [&](const Candidate& a, const Candidate& b) { return is_likelier(b, a); };
    const double wanted = options.top_p * std::exchange(total, 0);
    auto rest = std::ranges::make_heap(pool, less);
    for (; total < wanted && rest != pool.begin(); total += weight(*--rest))
      std::ranges::pop_heap(pool.begin(), rest, less);
    kept = {rest, pool.end()};
  }
  if (options.min_p > 0) {
    const auto dropped = std::ranges::remove_if(kept, [&](const Candidate& c) { return weight(c) < options.min_p; });
    kept = kept.first(kept.size() - dropped.size());
    total = total_weight(kept);
  }
  double left = quantile * total;
  for (const Candidate& c : kept) {
    left -= weight(c);
    if (left < 0) return c.token;
  }
  return std::ranges::min(kept, is_likelier).token;  // only by rounding
}

/// `n_best` independent samples. Each draw follows from the seed, the request's id, the sample's number and the
/// position, so neither the batch nor the threads change it. Its penalties apply to logits. If `sample` is false, it
/// takes the best token instead. The rules must outlive it.
class Sampler final : public Searcher {
 public:
  explicit Sampler(const Rules& rules) : rules_(rules), finished_(rules.options().n_best) {
    require(rules.request().terms.empty(), "search: required terms need a beam search, not sampling");
    for (Index i = 0; i < std::ssize(finished_); ++i) numbers_.push_back(i);
  }

  const Hypotheses& live() const override { return live_; }

  /// In the order of their numbers. Their log-probabilities are the model's own.
  Hypotheses finished() const override { return finished_; }

  Index prepare() override { return 1; }

  std::vector<Index> extend(Proposer& proposer, Index first) override {
    Hypotheses next;
    std::vector<Index> parents;
    for (Index i = 0; const Index number : std::exchange(numbers_, {})) {
      const Index parent = std::min(i++, std::ssize(live_) - 1);  // all samples fork from the first step's one row
      Hypothesis sample = live_[parent];
      const auto log_probabilities = proposer.log_probabilities(first + parent);
      const Choices choices = rules_.after(sample.tokens);
      const Token token = choose(pool(log_probabilities, proposer.log_total(first + parent), choices),
                                 rules_.rng().fold(number).uniform(sample.tokens.size()));
      sample.log_probability += choices.forced ? 0 : log_probabilities[token];
      if (rules_.ends(sample.tokens, token)) {
        finished_[number] = rules_.ended(sample.tokens, token, sample.log_probability);
        continue;
      }
      sample.tokens.push_back(token);
      next.push_back(std::move(sample));
      parents.push_back(parent);
      numbers_.push_back(number);
    }
    live_ = std::move(next);
    return parents;
  }

 private:
  Token choose(std::vector<Candidate> pool, double quantile) const {
    if (!rules_.options().sample) return std::ranges::min(pool, is_likelier).token;
    return draw(std::move(pool), rules_.options(), quantile);
  }

  /// The allowed tokens of non-zero probability, or the end token if there are none.
  std::vector<Candidate> pool(std::span<const double> log_probabilities, double log_total,
                              const Choices& choices) const {
    std::vector<Candidate> all;
    if (!choices.closed) all = choices.open_in(log_probabilities, log_total);
    for (const Token token : choices.listed) {
      const double log_probability = at_token(log_probabilities, token);
      if (std::isfinite(log_probability)) all.push_back({token, log_probability});
    }
    if (all.empty()) all.push_back({rules_.end(), 0});
    return all;
  }

  const Rules& rules_;
  Hypotheses live_{1};
  std::vector<Index> numbers_;  ///< The numbers of the unfinished samples.
  Hypotheses finished_;
};

}  // namespace maskattn::detail
