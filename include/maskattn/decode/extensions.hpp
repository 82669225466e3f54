// The ways in which one hypothesis of a beam may go on, with their scores.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "maskattn/decode/rules.hpp"

namespace maskattn::detail {

struct Extension {
  /// Stands for all the tokens that have not been looked at, with the best score that any of them can have.
  static constexpr Token unseen = -1;

  double log_probability;
  Index parent;
  Token token;
  Index progress;  ///< With required terms: how many of their tokens the output has.
};

/// Of the hypothesis `parent`, which is a row of the proposer.
class Extensions {
 public:
  /// A beam can use no more than `most` of the tokens that are not listed.
  Extensions(const Rules& rules, const Hypothesis& hypothesis, Index parent, Index most)
      : choices_(rules.after(hypothesis.tokens)),
        before_(hypothesis.log_probability),
        parent_(parent),
        most_(most),
        end_(rules.end()),
        renormalize_(rules.options().renormalize) {}

  /// So many of the likeliest tokens hold the best ones, unless a penalty is below 1.
  Index enough() const { return most_ + std::ssize(choices_.banned) + std::ssize(choices_.penalties); }

  /// The listed tokens, and then the others, best first.
  const std::vector<Extension>& found() const { return found_; }

  /// Looks at the `k` likeliest tokens. If another could be among the best, the last extension is `unseen`.
  void find_among_likeliest(Proposer& proposer, Index row, Index k) {
    const auto offered = proposer.likeliest(row);
    const auto likeliest = offered.first(std::min(k, std::ssize(offered)));
    std::vector<Candidate> open;
    for (const auto [token, log_probability] : likeliest) {
      require_number(log_probability);
      if (!choices_.closed && !choices_.bans(token)) open.push_back({token, choices_.score(token, log_probability)});
    }
    keep_best(open);
    const double bound = choices_.best_score(likeliest.back().log_probability);
    const bool has_best = std::ssize(open) == most_ && open.back().log_probability >= bound;
    if (!choices_.closed && !has_best) open.push_back({Extension::unseen, bound});
    collect(proposer, row, open);
  }

  /// Looks at every token, for which a GPU must copy its logits.
  void find_among_all(Proposer& proposer, Index row) {
    std::vector<Candidate> open = choices_.open_in(proposer.log_probabilities(row), 0);
    keep_best(open);
    collect(proposer, row, open);
  }

 private:
  void keep_best(std::vector<Candidate>& open) const {
    if (std::ssize(open) > most_) {
      std::ranges::nth_element(open, open.begin() + most_, is_likelier);
      open.resize(most_);
    }
    if (!std::ranges::is_sorted(open, is_likelier)) std::ranges::sort(open, is_likelier);
  }

  /// A hypothesis that has no way on gets the end token.
  void collect(Proposer& proposer, Index row, std::span<const Candidate> open) {
    const double so_far = before_ - log_allowed(proposer, row);
    found_.clear();
    const auto add = [&](Token token, double score) {
      if (std::isfinite(score)) found_.push_back({so_far + score, parent_, token, choices_.terms.after(token)});
    };
    for (const Token token : choices_.listed) {
      const double score = choices_.score(token, proposer.log_probability(row, token));
      add(token, choices_.forced ? 0 : score);
    }
    for (const auto [token, score] : open) {
      if (std::ranges::count(choices_.listed, token) == 0) add(token, score);
    }
    if (found_.empty()) add(end_, proposer.log_probability(row, end_));
  }

  /// With `renormalize`, the log of the probability mass that the bans and the penalties leave. Otherwise 0.
  double log_allowed(Proposer& proposer, Index row) const {
    if (!renormalize_) return 0;
    double lost = 0;
    for (const Token token : choices_.banned) lost += std::exp(proposer.log_probability(row, token));
    for (const auto& [token, factor] : choices_.penalties) {
      const double own = proposer.log_probability(row, token);
      if (!choices_.bans(token)) lost += std::exp(own) - std::exp(penalized(own, factor));
    }
    if (lost < 0.5) return std::log1p(-lost);
    double left = 0;  // which 1 - lost would lose to rounding
    for (const Candidate& c : choices_.open_in(proposer.log_probabilities(row), 0)) left += std::exp(c.log_probability);
    return left > 0 ? std::log(left) : 0;
  }

  Choices choices_;
  double before_;
  Index parent_;
  Index most_;
  Token end_;
  bool renormalize_;
  std::vector<Extension> found_;
};

}  // namespace maskattn::detail
