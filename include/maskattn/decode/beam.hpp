// Beam search for one sentence. A beam of one is greedy search.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "maskattn/decode/extensions.hpp"
#include "maskattn/decode/searcher.hpp"

namespace maskattn::detail {

/// Its penalties apply to log-probabilities, and count in those of its outputs. The rules must outlive it.
class Beam final : public Searcher {
 public:
  explicit Beam(const Rules& rules) : rules_(rules), width_(rules.width()) {}

  const Hypotheses& live() const override { return live_; }

  /// Best first. Outputs that lack a term are there only if no better one fitted.
  Hypotheses finished() const override {
    Hypotheses all = finished_;
    std::erase_if(all, [&](const Hypothesis& h) { return h.missing_terms > finished_.front().missing_terms; });
    return all;
  }

  Index prepare() override {
    const Index end_tokens = 1 + std::ssize(rules_.options().end_tokens);
    extensions_.clear();
    k_ = 1;
    for (const Hypothesis& hypothesis : live_) {
      extensions_.emplace_back(rules_, hypothesis, std::ssize(extensions_), width_ + end_tokens);
      k_ = std::max(k_, std::min(extensions_.back().enough(), largest_k));
    }
    return k_;
  }

  std::vector<Index> extend(Proposer& proposer, Index first) override {
    Hypotheses next;
    std::vector<Index> parents;
    for (Index rank = 0; const Extension& e : best_extensions(proposer, first)) {
      const Tokens& before = live_[e.parent].tokens;
      if (!ends(e)) {
        next.push_back({before, e.log_probability, rules_.options().score(e.log_probability, std::ssize(before) + 1)});
        next.back().tokens.push_back(e.token);
        parents.push_back(e.parent);
      } else if (rank < width_) {  // An ending counts only if it would have made the beam.
        finish(rules_.ended(before, e.token, e.log_probability));
      }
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
  /// A backend's top-k costs more than k for each hypothesis, so k must not follow the beam's width or the number of
  /// bans. The few hypotheses that need more tokens have their whole rows read.
  static constexpr Index largest_k = 64;

  bool ends(const Extension& e) const { return rules_.ends(live_[e.parent].tokens, e.token); }

  /// Whether the stopping rule discards this hypothesis, given that `width_` outputs have finished.
  bool can_be_pruned(const Hypothesis& h) const {
    const Stop stop = rules_.options().stop;
    if (width_ == 1 || (stop == Stop::full && !rules_.is_cut(h.tokens))) return true;
    return (stop == Stop::certain ? rules_.best_score(h) : h.score) <= finished_.back().score;
  }

  /// What `leading` would give if every token of every row were looked at.
  std::vector<Extension> best_extensions(Proposer& proposer, Index first) {
    for (Index row = first; Extensions & each : extensions_) each.find_among_likeliest(proposer, row++, k_);
    while (true) {
      std::vector<Extension> best = leading();
      if (std::ranges::count(best, Extension::unseen, &Extension::token) == 0) return best;
      for (const Extension& e : best) {
        if (e.token == Extension::unseen) extensions_[e.parent].find_among_all(proposer, first + e.parent);
      }
    }
  }

  /// The extensions in the order of their rank, until those that go on fill the beam.
  std::vector<Extension> leading() const {
    std::vector<Extension> all;
    for (const Extensions& each : extensions_) all.insert(all.end(), each.found().begin(), each.found().end());
    std::ranges::stable_sort(all, std::greater{}, &Extension::log_probability);
    if (!rules_.request().terms.empty()) all = interleaved_banks(all);
    auto last = all.begin();
    for (Index going = 0; last != all.end() && going < width_; ++last) {
      if (last->token != Extension::unseen && !ends(*last)) ++going;
    }
    all.erase(last, all.end());
    return all;
  }

  /// Dynamic beam allocation (Post and Vilar 2018; Hu et al. 2019). Extensions are grouped into banks by their progress
  /// on the required terms, and the banks fill the beam round-robin, the most advanced first.
  static std::vector<Extension> interleaved_banks(const std::vector<Extension>& sorted) {
    std::map<Index, std::vector<Extension>, std::greater<>> banks;
    for (const Extension& e : sorted) banks[e.progress].push_back(e);
    std::vector<Extension> all;
    for (std::size_t round = 0; !banks.empty(); ++round) {
      std::erase_if(banks, [&](const auto& bank) { return bank.second.size() == round; });
      for (const auto& bank : banks) all.push_back(bank.second[round]);
    }
    return all;
  }

  void finish(Hypothesis hypothesis) {
    const auto better = [](const Hypothesis& a, const Hypothesis& b) {
      return a.missing_terms != b.missing_terms ? a.missing_terms < b.missing_terms : a.score > b.score;
    };
    const auto place = std::ranges::upper_bound(finished_, hypothesis, better);
    finished_.insert(place, std::move(hypothesis));
    if (std::ssize(finished_) > width_) finished_.pop_back();
  }

  const Rules& rules_;
  Index width_;
  Index k_ = 1;
  Hypotheses live_{1};
  std::vector<Extensions> extensions_;  ///< Of each live hypothesis.
  Hypotheses finished_;
};

}  // namespace maskattn::detail
