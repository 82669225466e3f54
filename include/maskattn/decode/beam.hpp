// Beam search for one sentence. A beam of one is greedy search.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "maskattn/decode/proposer.hpp"
#include "maskattn/decode/rules.hpp"

namespace maskattn::detail {

class Beam {
 public:
  /// The beam widens by one for each token of a required term, so that every level of progress can keep a hypothesis.
  explicit Beam(const Rules& rules) : rules_(rules), width_(std::max(rules.options().beam, rules.options().n_best)) {
    for (const Tokens& term : rules.request().terms) width_ += std::ssize(term);
  }

  /// The unfinished hypotheses. There are none once the search is over.
  const std::vector<Hypothesis>& live() const { return live_; }

  /// Best first. Outputs that lack a term are there only if no better one fitted.
  std::vector<Hypothesis> finished() const {
    std::vector<Hypothesis> all = finished_;
    std::erase_if(all, [&](const Hypothesis& h) { return h.missing_terms > finished_.front().missing_terms; });
    return all;
  }

  /// Returns how many of the likeliest tokens `extend` will need of each live hypothesis.
  Index prepare() {
    choices_.clear();
    Index banned = 0;
    for (const Hypothesis& hypothesis : live_) {
      banned = std::max(banned, std::ssize(choices_.emplace_back(rules_.after(hypothesis.tokens)).banned));
    }
    return width_ + 1 + banned;  // one may be the end token
  }

  /// The live hypotheses are the proposer's rows from `first` on. Returns the parent of each new one.
  std::vector<Index> extend(Proposer& proposer, Index first) {
    std::vector<Hypothesis> next;
    std::vector<Index> parents;
    for (Index rank = 0; const Extension& e : ranked(proposer, first)) {
      const Tokens& before = live_[e.parent].tokens;
      if (e.token != rules_.end() && std::ssize(next) < width_) {
        next.push_back({before, e.log_probability, rules_.options().score(e.log_probability, std::ssize(before) + 1)});
        next.back().tokens.push_back(e.token);
        parents.push_back(e.parent);
      }
      // An ending counts only if it would have made the beam.
      if (e.token == rules_.end() && rank < width_) finish(rules_.ended(before, e.log_probability));
      ++rank;
    }
    if (std::ssize(finished_) == width_ &&
        std::ranges::all_of(next, [&](const Hypothesis& h) { return can_be_pruned(h); })) {
      next.clear();
      parents.clear();
    }
    live_ = std::move(next);
    return parents;
  }

 private:
  struct Extension {
    double log_probability;
    Index parent;
    Token token;
    Index progress = 0;      ///< With required terms: how many of their tokens the output has.
    Index rank_in_bank = 0;  ///< Among the extensions with the same progress.
  };

  /// Whether the stopping rule discards this hypothesis, given that `width_` outputs have finished.
  bool can_be_pruned(const Hypothesis& h) const {
    const Stop stop = rules_.options().stop;
    if (stop == Stop::full && !rules_.is_cut(h.tokens)) return true;
    return (stop == Stop::certain ? rules_.best_score(h.log_probability) : h.score) <= finished_.back().score;
  }

  std::vector<Extension> ranked(Proposer& proposer, Index first) const {
    std::vector<Extension> all;
    for (Index parent = 0; parent < std::ssize(live_); ++parent) collect(all, proposer, first + parent, parent);
    std::ranges::stable_sort(all, std::greater{}, &Extension::log_probability);
    if (!rules_.request().terms.empty()) interleave_banks(all);
    return all;
  }

  /// Adds a hypothesis's possible extensions. If it has none, adds the end token.
  void collect(std::vector<Extension>& all, Proposer& proposer, Index row, Index parent) const {
    const Choices& choices = choices_[parent];
    const double so_far = live_[parent].log_probability - log_allowed(proposer, row, choices);
    const std::size_t before = all.size();
    const auto add = [&](Token token, double log_probability) {
      if (std::isfinite(log_probability)) all.push_back({so_far + log_probability, parent, token});
    };
    for (const Token token : choices.listed) {
      const double log_probability = proposer.log_probability(row, token);
      add(token, choices.forced ? 0 : log_probability);
    }
    Index wanted = choices.closed ? 0 : width_ + 1;
    for (const auto [token, log_probability] : proposer.likeliest(row)) {
      require_number(log_probability);
      if (std::ranges::count(choices.banned, token) > 0 || wanted-- <= 0) continue;
      if (std::ranges::count(choices.listed, token) == 0) add(token, log_probability);
    }
    if (all.size() == before) add(rules_.end(), proposer.log_probability(row, rules_.end()));
  }

  /// With `renormalize`, the log of the probability mass of the tokens that are not banned. Otherwise 0.
  double log_allowed(Proposer& proposer, Index row, const Choices& choices) const {
    if (!rules_.options().renormalize) return 0;
    double banned = 0;
    for (const Token token : std::set(choices.banned.begin(), choices.banned.end())) {
      banned += std::exp(proposer.log_probability(row, token));
    }
    if (banned < 0.5) return std::log1p(-banned);
    double left = 0;  // which 1 - banned would lose to rounding
    for (Token token = 0; const double each : proposer.log_probabilities(row)) {
      if (std::ranges::count(choices.banned, token++) == 0) left += std::exp(each);
    }
    return left > 0 ? std::log(left) : 0;
  }

  /// Dynamic beam allocation (Post and Vilar 2018; Hu et al. 2019). Extensions are grouped into banks by their progress
  /// on the required terms, and the banks fill the beam round-robin, the most advanced first.
  void interleave_banks(std::vector<Extension>& all) const {
    std::map<Index, Index> taken;
    for (Extension& e : all) {
      Tokens output = live_[e.parent].tokens;
      output.push_back(e.token);
      e.progress = rules_.progress(output);
      e.rank_in_bank = taken[e.progress]++;
    }
    std::ranges::sort(all, [](const Extension& a, const Extension& b) {
      return a.rank_in_bank != b.rank_in_bank ? a.rank_in_bank < b.rank_in_bank : a.progress > b.progress;
    });
  }

  void finish(Hypothesis hypothesis) {
    const auto better = [](const Hypothesis& a, const Hypothesis& b) {
      return a.missing_terms != b.missing_terms ? a.missing_terms < b.missing_terms : a.score > b.score;
    };
    const auto place = std::ranges::upper_bound(finished_, hypothesis, better);
    finished_.insert(place, std::move(hypothesis));
    if (std::ssize(finished_) > width_) finished_.pop_back();
  }

  Rules rules_;
  Index width_;
  std::vector<Hypothesis> live_{1};
  std::vector<Choices> choices_;
  std::vector<Hypothesis> finished_;
};

}  // namespace maskattn::detail
