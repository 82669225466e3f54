// Beam search over anything that proposes next tokens. A beam of one is greedy search.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "maskattn/backend/arguments.hpp"
#include "maskattn/core/settings.hpp"

namespace maskattn {

/// What a hypothesis's log-probability is divided by.
enum class LengthPenalty {
  power,  ///< length^exponent, as in fairseq.
  gnmt,   ///< ((5 + length) / 6)^exponent, as in Vaswani et al. (2017).
};

constexpr auto names(LengthPenalty /*tag*/) { return std::to_array<std::string_view>({"power", "gnmt"}); }

/// `describe` says what each member means.
struct SearchOptions {
  Index beam = 5;
  double length_exponent = 1;
  LengthPenalty length_penalty = LengthPenalty::power;
  Index max_length = 0;
  Index batch_size = 32;

  static void describe(auto& self, auto&& visit) {
    visit(self.beam, Setting{"beam", "hypotheses kept for each sentence; 1 is greedy", 1, 1024});
    visit(self.length_exponent, Setting{"length_exponent", "higher favours longer output", 0, 16});
    visit(self.length_penalty, Setting{"length_penalty", "divide by length^exponent, or ((5 + length) / 6)^exponent"});
    visit(self.max_length, Setting{"max_length", "output tokens, with the end token; 0 is twice the source plus 10"});
    visit(self.batch_size, Setting{"batch_size", "sentences decoded together", 1, 65536});
  }

  void check() const {
    detail::check_ranges(*this);
    detail::require(max_length != 1, "setting max_length is 1, which leaves room for the end token alone");
  }
};

struct Hypothesis {
  Tokens tokens{};             ///< Without the end token.
  double log_probability = 0;  ///< With it.
  double score = 0;            ///< After the length penalty.
  bool truncated = false;      ///< The length limit ended it.
};

namespace detail {

/// `next(parents, tokens, k)` extends hypothesis `parents[i]` of the call before by `tokens[i]`. For each it returns
/// the likeliest next tokens, best first, then the end token: k + 1 candidates, or fewer if the vocabulary is smaller.
/// In the first call the parents are the sentences.
template <class P>
concept Proposer = requires(P proposer, std::span<const Index> parents, std::span<const Token> tokens, Index k) {
  { proposer.next(parents, tokens, k) } -> std::convertible_to<std::span<const Candidate>>;
};

/// The search for one sentence, which depends on no other.
class Beam {
 public:
  Beam(const SearchOptions& options, Index max_length) : options_(options), max_length_(max_length) {}

  /// The hypotheses that go on. There are none once the search is over.
  const std::vector<Hypothesis>& live() const { return live_; }

  /// The finished ones, best first.
  const std::vector<Hypothesis>& finished() const { return finished_; }

  /// Takes `width` candidates for each live hypothesis. Returns the parent of each new one.
  std::vector<Index> extend(std::span<const Candidate> candidates, Index width) {
    const Index length = std::ssize(live_.front().tokens) + 1;
    const bool last = length >= max_length_;
    std::vector<Hypothesis> next;
    std::vector<Index> parents;
    for (Index rank = 0; const Extension& e : ranked(candidates, width, length, last)) {
      // An ending counts only if it would have made the beam.
      if (e.token == token::end && rank < options_.beam) {
        finish({live_[e.parent].tokens, e.log_probability, score(e.log_probability, length), last});
      } else if (e.token != token::end && std::ssize(next) < options_.beam) {
        next.push_back({live_[e.parent].tokens, e.log_probability, score(e.log_probability, length)});
        next.back().tokens.push_back(e.token);
        parents.push_back(e.parent);
      }
      ++rank;
    }
    // Stop when the beam's worth of endings all beat the best that is still going.
    if (std::ssize(finished_) == options_.beam && !next.empty() && next.front().score <= finished_.back().score) {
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
  };

  /// The start token is never a choice, the end token not at first, and nothing but the end token at last.
  std::vector<Extension> ranked(std::span<const Candidate> candidates, Index width, Index length, bool last) const {
    std::vector<Extension> all;
    for (Index parent = 0; parent < std::ssize(live_); ++parent) {
      for (Index i = 0; i < width; ++i) {
        const Candidate& c = candidates[parent * width + i];
        require(!std::isnan(c.log_probability), "search: the model gives NaN; its weights are damaged");
        const bool ends = i == width - 1;
        const bool allowed = ends ? length > 1 : !last && c.token != token::start && c.token != token::end;
        const double total = live_[parent].log_probability + c.log_probability;
        if (allowed && (last || std::isfinite(total))) all.push_back({total, parent, c.token});
      }
    }
    std::ranges::stable_sort(all, std::greater{}, &Extension::log_probability);
    return all;
  }

  double score(double log_probability, Index length) const {
    const auto n = static_cast<double>(length);
    return log_probability /
           std::pow(options_.length_penalty == LengthPenalty::gnmt ? (5 + n) / 6 : n, options_.length_exponent);
  }

  void finish(Hypothesis hypothesis) {
    const auto place = std::ranges::upper_bound(finished_, hypothesis.score, std::greater{}, &Hypothesis::score);
    finished_.insert(place, std::move(hypothesis));
    if (std::ssize(finished_) > options_.beam) finished_.pop_back();
  }

  SearchOptions options_;
  Index max_length_;
  std::vector<Hypothesis> live_{1};
  std::vector<Hypothesis> finished_;
};

/// The best hypothesis of each sentence, which may be `max_lengths[i]` long. Sentences that finish leave the batch.
template <Proposer P>
std::vector<Hypothesis> search(P& proposer, std::span<const Index> max_lengths, const SearchOptions& options) {
  std::vector<Beam> beams;
  std::vector<Index> parents;
  for (const Index limit : max_lengths) {
    parents.push_back(std::ssize(beams));
    beams.emplace_back(options, limit);
  }
  Tokens tokens(parents.size(), token::start);

  while (!parents.empty()) {
    const std::span<const Candidate> candidates = proposer.next(parents, tokens, options.beam + 2);  // 2 are reserved
    const Index width = std::ssize(candidates) / std::ssize(parents);
    parents.clear();
    tokens.clear();
    Index first = 0;
    for (Beam& beam : beams) {
      const Index count = std::ssize(beam.live());
      if (count == 0) continue;
      for (const Index parent : beam.extend(candidates.subspan(first * width, count * width), width)) {
        parents.push_back(first + parent);
      }
      for (const Hypothesis& hypothesis : beam.live()) tokens.push_back(hypothesis.tokens.back());
      first += count;
    }
  }

  std::vector<Hypothesis> best;
  for (const Beam& beam : beams) {
    require(!beam.finished().empty(), "search: the model gives no token a chance");
    best.push_back(beam.finished().front());
  }
  return best;
}

}  // namespace detail
}  // namespace maskattn
