// The tokens that are open to one hypothesis, and what the penalties make of their scores.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "maskattn/decode/proposer.hpp"
#include "maskattn/decode/terms.hpp"

namespace maskattn::detail {

/// Of two equal candidates, the one with the lower id comes first.
inline constexpr auto is_likelier = [](const Candidate& a, const Candidate& b) {
  return std::pair(a.log_probability, b.token) > std::pair(b.log_probability, a.token);
};

/// The penalty of Keskar et al. (2019), as transformers has it: a factor above 1 lowers a score of either sign.
inline double penalized(double score, double factor) { return score < 0 ? score * factor : score / factor; }

/// Those listed, and unless `closed`, all others that are not banned.
struct Choices {
  Tokens listed{};
  bool closed = true;
  Tokens banned{};      ///< In order, and each once.
  bool forced = false;  ///< The one listed token is forced, and adds nothing to the score.
  std::map<Token, double> penalties{};
  TermProgress terms{};

  bool bans(Token token) const { return std::ranges::binary_search(banned, token); }

  /// A token's log-probability after its penalty.
  double score(Token token, double log_probability) const {
    const auto found = penalties.find(token);
    return found == penalties.end() ? log_probability : penalized(log_probability, found->second);
  }

  /// The most that `score` makes of this log-probability or a lower one, for any token.
  double best_score(double log_probability) const {
    double best = log_probability;
    for (const auto& penalty : penalties) best = std::max(best, penalized(log_probability, penalty.second));
    return best;
  }

  /// Each token of a whole row that is neither banned nor impossible, with its score. The penalties apply to its
  /// log-probability plus `shift`, which can make a logit of it.
  std::vector<Candidate> open_in(std::span<const double> log_probabilities, double shift) const {
    std::vector<Candidate> all(log_probabilities.size());
    for (Token token = 0; token < std::ssize(all); ++token) all[token] = {token, at_token(log_probabilities, token)};
    for (const auto& [token, factor] : penalties) {
      all[token].log_probability = penalized(at_token(log_probabilities, token) + shift, factor) - shift;
    }
    for (const Token token : banned) all.at(token).log_probability = -Interval::infinity;
    std::erase_if(all, [](const Candidate& c) { return !std::isfinite(c.log_probability); });
    return all;
  }
};

}  // namespace maskattn::detail
