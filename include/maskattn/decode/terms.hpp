// How far an output has come with the terms that it must hold.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "maskattn/decode/token_runs.hpp"

namespace maskattn::detail {

/// Of one output.
class TermProgress {
 public:
  /// The number of terms that it lacks.
  Index missing() const { return missing_; }

  /// For each of those terms, the token that continues its longest partial match. None comes twice.
  const Tokens& wanted() const { return wanted_; }

  /// How many tokens of the terms it has once `token` is added: all of the whole terms, plus the longest partial match.
  Index after(Token token) const {
    const auto found = gains_.find(token);
    return whole_ + (found == gains_.end() ? 0 : found->second.whole + found->second.part);
  }

  void add_held(const Tokens& term) { whole_ += std::ssize(term); }

  void add_missing(std::span<const Token> term, std::span<const Token> output) {
    ++missing_;
    bool is_longest = true;
    bool completes = false;
    for (Index matched = std::ssize(term) - 1; matched >= 0; --matched) {
      if (!ends_with_run(output, term.first(matched))) continue;
      const Token next = term[matched];
      Gain& gain = gains_[next];
      if (matched + 1 == std::ssize(term)) {
        gain.whole += std::ssize(term);
        completes = true;
      } else if (!completes || next != term.back()) {
        gain.part = std::max(gain.part, matched + 1);
      }
      if (is_longest && !gain.is_wanted) {
        gain.is_wanted = true;
        wanted_.push_back(next);
      }
      is_longest = false;
    }
  }

 private:
  /// What a next token brings.
  struct Gain {
    Index whole = 0;
    Index part = 0;
    bool is_wanted = false;
  };

  Index missing_ = 0;
  Index whole_ = 0;
  Tokens wanted_;
  std::map<Token, Gain> gains_;
};

/// The terms of one sentence, which must outlive it. They are indexed by their last token, so that one pass over an
/// output finds them all.
class RequiredTerms {
 public:
  explicit RequiredTerms(std::span<const Tokens> terms) : terms_(terms) {
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (!terms[i].empty()) by_last_token_[terms[i].back()].push_back(i);
    }
  }

  TermProgress progress(std::span<const Token> output) const {
    TermProgress progress;
    const std::vector<bool> held = held_by(output);
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      if (held[i] || terms_[i].empty()) {
        progress.add_held(terms_[i]);
      } else {
        progress.add_missing(terms_[i], output);
      }
    }
    return progress;
  }

 private:
  std::vector<bool> held_by(std::span<const Token> output) const {
    std::vector<bool> held(terms_.size());
    for (std::size_t t = 0; t < output.size(); ++t) {
      const auto found = by_last_token_.find(output[t]);
      if (found == by_last_token_.end()) continue;
      for (const std::size_t i : found->second) held[i] = held[i] || ends_with_run(output.first(t + 1), terms_[i]);
    }
    return held;
  }

  std::span<const Tokens> terms_;
  std::map<Token, std::vector<std::size_t>> by_last_token_;
};

}  // namespace maskattn::detail
