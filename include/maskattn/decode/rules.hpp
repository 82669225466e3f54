// Which tokens may come next: prefix, length limits, grammar, bans, repeated n-grams, penalties and required terms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <utility>

#include "maskattn/core/random.hpp"
#include "maskattn/decode/choices.hpp"
#include "maskattn/decode/options.hpp"
#include "maskattn/decode/request.hpp"

namespace maskattn::detail {

/// All that a language model has read before its output. Other models have none.
struct Prompt {
  Tokens tokens{};
  bool is_history = false;  ///< The rules on repeats take it for the start of the output.
};

/// The rules of one sentence. They keep no state, so a hypothesis is nothing but its tokens.
///
/// As in transformers, the rules on repeats see an output after its start token, and a source with its end token.
/// For a pretrained language model they see its prompt in the place of both.
class Rules {
 public:
  /// `limit` counts the end token. The request and the options must outlive the rules.
  Rules(const Request& request, const SearchOptions& options, Index limit)
      : Rules(request, options, limit, 0, {}, std::make_shared<const BannedRuns>(options.banned)) {}

  /// `banned` is the index of `options.banned`, which many sentences share.
  Rules(const Request& request, const SearchOptions& options, Index limit, std::uint64_t id, Markers markers,
        std::shared_ptr<const BannedRuns> banned, const Prompt& prompt = {})
      : request_(&request),
        options_(&options),
        least_(std::max(options.min_length, options.min_total - std::ssize(prompt.tokens))),
        limit_(limit),
        id_(id),
        markers_(markers),
        banned_(std::move(banned)),
        terms_(request.terms),
        before_output_(prompt.is_history ? prompt.tokens : Tokens{start()}),
        source_(prompt.is_history ? prompt.tokens : request.source) {
    if (!prompt.is_history) source_.push_back(end());
  }

  const Request& request() const { return *request_; }
  const SearchOptions& options() const { return *options_; }
  Token start() const { return markers_.start; }
  Token end() const { return markers_.end; }
  Rng rng() const { return Rng(options_->sample_seed).fold(id_); }

  /// The beam widens by one for each token of a required term, so that every level of progress can keep a hypothesis.
  /// Terms also lengthen the output, so that without a bound the time would grow with their square.
  Index width() const {
    constexpr Index most_added = 64;
    Index added = 0;
    for (const Tokens& term : request_->terms) added += std::ssize(term);
    return std::max(options_->beam, options_->n_best) + std::min(added, most_added);
  }

  Choices after(std::span<const Token> output) const {
    TermProgress terms = terms_.progress(output);
    Choices choices = choices_after(output, terms);
    choices.terms = std::move(terms);
    return choices;
  }

  /// Whether this token is the last of the output. One of the other end tokens does not cut a prefix short.
  bool ends(std::span<const Token> output, Token token) const {
    if (token == end()) return true;
    return std::ranges::count(options_->end_tokens, token) > 0 && output.size() >= request_->prefix.size();
  }

  /// The finished hypothesis for an output that `last` ends. The other end tokens may be text, so they stay in it.
  Hypothesis ended(const Tokens& output, Token last, double log_probability) const {
    const Index length = std::ssize(output) + (is_cut(output) ? 0 : 1);
    Hypothesis made{output, log_probability, options_->score(log_probability, length), at_limit(output)};
    if (last != end()) made.tokens.push_back(last);
    made.missing_terms = terms_.progress(made.tokens).missing();
    return made;
  }

  /// The finished hypothesis for an output that `Request::on_token` has ended. It has no end token to score.
  Hypothesis stopped(Hypothesis live) const {
    live.score = options_->score(live.log_probability, std::ssize(live.tokens));
    return live;
  }

  /// Whether an output has reached the length limit, and will end without a scored end token.
  bool is_cut(std::span<const Token> output) const {
    return at_limit(output) && options_->limit_end == LimitEnd::absent;
  }

  /// The best score that an unfinished output could still reach. A negative exponent makes that its present one.
  double best_score(const Hypothesis& live) const {
    const Index longest = limit_ - (options_->limit_end == LimitEnd::absent ? 1 : 0);
    return options_->length_exponent < 0 ? live.score : options_->score(live.log_probability, longest);
  }

 private:
  bool at_limit(std::span<const Token> output) const { return std::ssize(output) + 1 >= limit_; }

  Choices choices_after(std::span<const Token> output, const TermProgress& terms) const {
    const Index length = std::ssize(output);
    if (length < std::ssize(request_->prefix)) {
      return {.listed = {request_->prefix[length]},
              .forced = length == 0 && request_->prefix[0] == options_->first_token};
    }
    if (at_limit(output)) return {.listed = {end()}, .forced = options_->limit_end != LimitEnd::scored};
    if (length == 0 && options_->first_token >= 0) return {.listed = {options_->first_token}, .forced = true};
    if (request_->grammar) return {request_->grammar(output, limit_ - length - 1)};

    Tokens history = before_output_;
    history.insert(history.end(), output.begin(), output.end());
    const bool may_end = length >= least_ && terms.missing() == 0;
    Choices choices{.closed = false, .banned = bans(history, may_end), .penalties = penalties(history)};
    for (const Token token : terms.wanted()) {
      if (!choices.bans(token)) choices.listed.push_back(token);
    }
    return choices;
  }

  /// `history` ends with the output.
  Tokens bans(const Tokens& history, bool may_end) const {
    const bool is_first = std::ssize(history) - std::ssize(before_output_) == (options_->first_token >= 0 ? 1 : 0);
    Tokens more = is_first ? options_->banned_first : Tokens();
    add_ngram_ends(more, history, history, options_->no_repeat);
    add_ngram_ends(more, history, source_, options_->no_copy);
    if (options_->ban_start && start() != end()) more.push_back(start());
    if (!may_end) {
      more.push_back(end());
      more.insert(more.end(), options_->end_tokens.begin(), options_->end_tokens.end());
    }
    Tokens banned = banned_->after(history);
    merge_tokens(banned, std::move(more));
    return banned;
  }

  /// A token's factor does not grow with the number of times that it has come.
  std::map<Token, double> penalties(const Tokens& history) const {
    std::map<Token, double> factors;
    const auto multiply = [&](const Tokens& tokens, double factor) {
      if (factor == 1) return;
      for (const Token token : std::set(tokens.begin(), tokens.end())) {
        factors.try_emplace(token, 1).first->second *= factor;
      }
    };
    multiply(source_, 1 / options_->copy_bonus);
    multiply(history, options_->repetition_penalty);
    return factors;
  }

  const Request* request_;
  const SearchOptions* options_;
  Index least_;  ///< Tokens before the end token may come.
  Index limit_;
  std::uint64_t id_;
  Markers markers_;
  std::shared_ptr<const BannedRuns> banned_;
  RequiredTerms terms_;
  Tokens before_output_;
  Tokens source_;
};

}  // namespace maskattn::detail
