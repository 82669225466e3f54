// Sampling for one sentence, with a temperature, top-k and top-p.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/decode/proposer.hpp"
#include "maskattn/decode/rules.hpp"

namespace maskattn::detail {

/// Inverse-CDF sampling: the token at `quantile`, from 0 to 1, after the temperature, top-k and top-p are applied.
inline Token draw(std::vector<Candidate> pool, const SearchOptions& options, double quantile) {
  const auto likelier = [](const Candidate& a, const Candidate& b) {
    return std::pair(a.log_probability, b.token) > std::pair(b.log_probability, a.token);
  };
  if (options.top_k > 0 && options.top_k < std::ssize(pool)) {
    std::ranges::partial_sort(pool, pool.begin() + options.top_k, likelier);
    pool.resize(options.top_k);
  }
  const double peak = std::ranges::min(pool, likelier).log_probability;
  const auto weight = [&](const Candidate& c) { return std::exp((c.log_probability - peak) / options.temperature); };
  double total = 0;
  for (const Candidate& c : pool) total += weight(c);

  std::span<Candidate> kept = pool;
  if (options.top_p < 1) {
    // A heap gives the few that are kept without sorting the rest.
    const auto less = [&](const Candidate& a, const Candidate& b) { return likelier(b, a); };
    const double wanted = options.top_p * std::exchange(total, 0);
    auto rest = std::ranges::make_heap(pool, less);
    for (; total < wanted && rest != pool.begin(); total += weight(*--rest))
      std::ranges::pop_heap(pool.begin(), rest, less);
    kept = {rest, pool.end()};
  }
  double left = quantile * total;
  for (const Candidate& c : kept) {
    left -= weight(c);
    if (left < 0) return c.token;
  }
  return std::ranges::min(kept, likelier).token;  // only by rounding
}

/// `n_best` independent samples, with the interface of `Beam`. Each draw follows from the seed, the request's id, the
/// sample's number and the position, so neither the batch nor the threads change it.
class Sampler {
 public:
  explicit Sampler(const Rules& rules) : rules_(rules), finished_(rules.options().n_best) {
    require(rules.request().terms.empty(), "search: required terms need a beam search, not sampling");
    for (Index i = 0; i < std::ssize(finished_); ++i) numbers_.push_back(i);
  }

  const std::vector<Hypothesis>& live() const { return live_; }

  /// In the order of their numbers. Their log-probabilities are the model's own.
  std::vector<Hypothesis> finished() const { return finished_; }

  static Index prepare() { return 1; }

  std::vector<Index> extend(Proposer& proposer, Index first) {
    std::vector<Hypothesis> next;
    std::vector<Index> parents;
    for (Index i = 0; const Index number : std::exchange(numbers_, {})) {
      const Index parent = std::min(i++, std::ssize(live_) - 1);  // all samples fork from the first step's one row
      Hypothesis sample = live_[parent];
      const auto log_probabilities = proposer.log_probabilities(first + parent);
      const Choices choices = rules_.after(sample.tokens);
      const Token token = draw(pool(log_probabilities, choices), rules_.options(),
                               rules_.rng().fold(number).uniform(sample.tokens.size()));
      sample.log_probability += choices.forced ? 0 : log_probabilities[token];
      if (token == rules_.end()) {
        finished_[number] = rules_.ended(sample.tokens, sample.log_probability);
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
  /// The allowed tokens of non-zero probability, or the end token if there are none.
  std::vector<Candidate> pool(std::span<const double> log_probabilities, const Choices& choices) const {
    std::vector<Candidate> all;
    all.reserve(choices.closed ? choices.listed.size() : log_probabilities.size());
    for (const Token token : choices.listed) all.push_back({token, at_token(log_probabilities, token)});
    for (Token token = 0; !choices.closed && token < std::ssize(log_probabilities); ++token) {
      all.push_back({token, at_token(log_probabilities, token)});
    }
    for (const Token token : choices.banned) all[token].log_probability = -Interval::infinity;
    std::erase_if(all, [](const Candidate& c) { return !std::isfinite(c.log_probability); });
    if (all.empty()) all.push_back({rules_.end(), 0});
    return all;
  }

  Rules rules_;
  std::vector<Hypothesis> live_{1};
  std::vector<Index> numbers_;  ///< The numbers of the unfinished samples.
  std::vector<Hypothesis> finished_;
};

}  // namespace maskattn::detail
