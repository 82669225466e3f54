// Which tokens may come next: prefix, length limits, grammar, repeated n-grams and required terms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "maskattn/core/random.hpp"
#include "maskattn/decode/options.hpp"
#include "maskattn/decode/request.hpp"

namespace maskattn::detail {

/// The tokens open to one hypothesis: those listed, and unless `closed`, all others that are not banned.
struct Choices {
  Tokens listed{};
  bool closed = true;
  Tokens banned{};
  bool forced = false;  ///< The one listed token is forced, and adds nothing to the score.
};

/// The rules of one sentence. They keep no state, so a hypothesis is nothing but its tokens.
class Rules {
 public:
  /// `limit` counts the end token. The request and the options must outlive the rules.
  Rules(const Request& request, const SearchOptions& options, Index limit, std::uint64_t id = 0, Markers markers = {})
      : request_(&request), options_(&options), limit_(limit), id_(id), markers_(markers) {}

  const Request& request() const { return *request_; }
  const SearchOptions& options() const { return *options_; }
  Token start() const { return markers_.start; }
  Token end() const { return markers_.end; }
  Rng rng() const { return Rng(options_->sample_seed).fold(id_); }

  Choices after(std::span<const Token> output) const {
    const Index length = std::ssize(output);
    if (length < std::ssize(request_->prefix)) {
      return {.listed = {request_->prefix[length]},
              .forced = length == 0 && request_->prefix[0] == options_->first_token};
    }
    if (at_limit(output)) return {.listed = {end()}, .forced = options_->limit_end != LimitEnd::scored};
    if (length == 0 && options_->first_token >= 0) return {.listed = {options_->first_token}, .forced = true};
    if (request_->grammar) return {request_->grammar(output, limit_ - length - 1)};

    Choices choices{{}, false, repeats(output)};
    if (options_->ban_start && start() != end()) choices.banned.push_back(start());
    if (length < options_->min_length || missing_terms(output) > 0) choices.banned.push_back(end());
    for (const Tokens& term : request_->terms) {
      if (contains_term(output, term)) continue;
      const Token next = term[matched_prefix(output, term)];
      if (std::ranges::count(choices.banned, next) + std::ranges::count(choices.listed, next) == 0) {
        choices.listed.push_back(next);
      }
    }
    return choices;
  }

  /// How many tokens of the required terms an output has: all of the complete terms, plus the longest partial match.
  Index progress(std::span<const Token> output) const {
    Index whole = 0;
    Index part = 0;
    for (const Tokens& term : request_->terms) {
      if (contains_term(output, term)) {
        whole += std::ssize(term);
      } else {
        part = std::max(part, matched_prefix(output, term));
      }
    }
    return whole + part;
  }

  /// The finished hypothesis for an output that is followed by the end token.
  Hypothesis ended(const Tokens& output, double log_probability) const {
    const Index length = std::ssize(output) + (is_cut(output) ? 0 : 1);
    return {output, log_probability, options_->score(log_probability, length), at_limit(output), missing_terms(output)};
  }

  /// Whether an output has reached the length limit, and will end without a scored end token.
  bool is_cut(std::span<const Token> output) const {
    return at_limit(output) && options_->limit_end == LimitEnd::absent;
  }

  /// The best score that an output could still reach.
  double best_score(double log_probability) const {
    return options_->score(log_probability, limit_ - (options_->limit_end == LimitEnd::absent ? 1 : 0));
  }

 private:
  bool at_limit(std::span<const Token> output) const { return std::ssize(output) + 1 >= limit_; }

  static bool contains_term(std::span<const Token> output, const Tokens& term) {
    return term.empty() || !std::ranges::search(output, term).empty();
  }

  /// The length of the longest proper prefix of a term that the output ends with.
  static Index matched_prefix(std::span<const Token> output, std::span<const Token> term) {
    Index count = std::min(std::ssize(output), std::ssize(term) - 1);
    while (!std::ranges::equal(output.last(count), term.first(count))) --count;
    return count;
  }

  Index missing_terms(std::span<const Token> output) const {
    return std::ranges::count_if(request_->terms, [&](const Tokens& term) { return !contains_term(output, term); });
  }

  /// The tokens that would complete an n-gram which the output has already.
  Tokens repeats(std::span<const Token> output) const {
    const Index head = options_->no_repeat - 1;
    Tokens found;
    for (Index t = 0; head >= 0 && t + head < std::ssize(output); ++t) {
      if (std::ranges::equal(output.subspan(t, head), output.last(head))) found.push_back(output[t + head]);
    }
    return found;
  }

  const Request* request_;
  const SearchOptions* options_;
  Index limit_;
  std::uint64_t id_;
  Markers markers_;
};

}  // namespace maskattn::detail
