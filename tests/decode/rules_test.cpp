// Penalties, bans and end tokens, and what a beam reads of its proposer, on scripted probabilities.
#include <maskattn/decode/search.hpp>
#include <set>

#include "support/numbers.hpp"
#include "support/proposer.hpp"

using namespace maskattn;

namespace {

/// Notes what a search asks for.
struct WatchedProposer : support::PlainProposer {
  using PlainProposer::PlainProposer;

  void advance(std::span<const Index> parents, std::span<const Token> tokens, Index k) override {
    largest_k = std::max(largest_k, k);
    PlainProposer::advance(parents, tokens, k);
  }
  std::span<const double> log_probabilities(Index row) override {
    ++whole_rows;
    return PlainProposer::log_probabilities(row);
  }
  double log_total(Index /*row*/) override { return logit_shift; }

  Hypothesis best(const SearchOptions& options, const Request& request = {}, Index limit = 5) {
    return all(options, request, limit).front();
  }
  detail::Hypotheses all(const SearchOptions& options, const Request& request, Index limit) {
    return detail::search(*this, std::vector{detail::Rules(request, options, limit)}).front();
  }

  double logit_shift = 0;
  Index largest_k = 0;
  Index whole_rows = 0;
};

/// At every step 3 is the likeliest token, then 4, then 5, and then the end.
WatchedProposer steady_proposer() {
  return WatchedProposer([](const Tokens&) { return std::vector<double>{-30, -30, -4, -1, -1.5, -3}; });
}

Tokens steady_greedy(SearchOptions options, const Request& request = {}) {
  options.beam = 1;
  return steady_proposer().best(options, request).tokens;
}

std::vector<double> seeded_row(std::uint64_t seed, Index vocabulary, const Tokens& output) {
  Rng rng(seed);
  for (const Token token : output) rng = rng.fold(token);
  std::vector<double> row(vocabulary);
  for (Index i = 0; i < vocabulary; ++i) row[i] = -4 * rng.uniform(i) - 3 * rng.uniform(vocabulary);
  return row;
}

WatchedProposer seeded_proposer(std::uint64_t seed, Index vocabulary) {
  return WatchedProposer([=](const Tokens& output) { return seeded_row(seed, vocabulary, output); });
}

/// A beam search that scores every token of every hypothesis. It knows penalties and single banned tokens.
std::vector<std::pair<double, Tokens>> exhaustive_beam(std::uint64_t seed, Index vocabulary, Index length,
                                                       const SearchOptions& options, const Tokens& source) {
  std::vector<std::pair<double, Tokens>> beam(1);
  std::set<Token> banned{token::start, token::end};
  for (const Tokens& run : options.banned) banned.insert(run.front());
  for (Index step = 0; step < length; ++step) {
    std::vector<std::pair<double, Tokens>> next;
    for (const auto& [so_far, output] : beam) {
      const std::vector<double> row = seeded_row(seed, vocabulary, output);
      for (Token id = 0; id < vocabulary; ++id) {
        if (banned.contains(id)) continue;
        double score = row[id];
        if (std::ranges::count(source, id) > 0) score /= options.copy_bonus;
        if (std::ranges::count(output, id) > 0) score *= options.repetition_penalty;
        next.emplace_back(so_far + score, output).second.push_back(id);
      }
    }
    const Index kept = std::min(options.beam, std::ssize(next));
    std::partial_sort(next.begin(), next.begin() + kept, next.end(), std::greater{});
    beam.assign(next.begin(), next.begin() + kept);
  }
  return beam;
}

}  // namespace

TEST_CASE("a banned run is never completed, though its tokens may come apart") {
  CHECK(steady_greedy({}) == Tokens{3, 3, 3, 3});
  CHECK(steady_greedy({.banned = {{3}}}) == Tokens{4, 4, 4, 4});
  CHECK(steady_greedy({.banned = {{3, 3}}}) == Tokens{3, 4, 3, 4});
  CHECK(steady_greedy({.banned = {{3, 3, 3}, {3, 3, 4}}}) == Tokens{3, 3, 5, 3});
  CHECK(steady_greedy({.banned = {{token::start, 3}}}) == Tokens{4, 3, 3, 3});
  CHECK(steady_greedy({.banned = {{3}}}, {.prefix = {3}}) == Tokens{3, 4, 4, 4});
  CHECK_ERROR(SearchOptions{.banned = {{}}}.check(), "banned has an empty run");
  CHECK_ERROR(detail::check_token_ids({.banned = {{3, 6}}}, 6), "banned has the token id 6");
}

TEST_CASE("a ban on first tokens waits for a forced one") {
  CHECK(steady_greedy({.banned_first = {3, 4}}) == Tokens{5, 3, 3, 3});
  CHECK(steady_greedy({.first_token = 0, .banned_first = {3}}) == Tokens{0, 4, 3, 3});
}

TEST_CASE("no_copy bans the source's runs, and no_repeat counts the start token") {
  CHECK(steady_greedy({.no_copy = 1}, {.source = {3}}) == Tokens{4, 4, 4, 4});
  CHECK(steady_greedy({.no_copy = 2}, {.source = {3, 3, 4}}) == Tokens{3, 5, 3, 5});
  WatchedProposer starts([](const Tokens&) { return std::vector<double>{-9, -1, -3, -2}; });
  CHECK(starts.best({.beam = 1, .no_repeat = 1, .ban_start = false}).tokens == Tokens{3});
}

TEST_CASE("another end token ends an output and stays in it, but waits for the minimum length, prefix and terms") {
  const Hypothesis ended = steady_proposer().best({.beam = 2, .min_length = 0, .end_tokens = {3}});
  CHECK((ended.tokens == Tokens{3} && ended.score == -1 && !ended.truncated));
  CHECK(steady_greedy({.min_length = 2, .end_tokens = {3}}) == Tokens{4, 4, 3});
  CHECK(steady_greedy({.sample = true, .top_k = 1, .end_tokens = {3}}) == Tokens{4, 3});
  CHECK(steady_greedy({.end_tokens = {3}}, {.prefix = {3, 5}}) == Tokens{3, 5, 3});
  const Hypothesis with_term = steady_proposer().best({.end_tokens = {3}}, {.terms = {{5}}});
  CHECK((with_term.missing_terms == 0 && with_term.tokens.back() == 3));
}

TEST_CASE("greedy search and sampling penalise logits, and a beam log-probabilities") {
  const auto with_logits_above_by = [](double shift, const SearchOptions& options) {
    WatchedProposer proposer = steady_proposer();
    proposer.logit_shift = shift;
    return proposer.best(options, {}, 3);
  };
  // The logits of 3 and 4 are 0.1 and -0.4, so that half of the first is still ahead. Or they are 9 and 8.5.
  CHECK(with_logits_above_by(1.1, {.beam = 1, .repetition_penalty = 2}).tokens == Tokens{3, 3});
  CHECK(with_logits_above_by(10, {.beam = 1, .repetition_penalty = 1.1}).tokens == Tokens{3, 4});
  CHECK(with_logits_above_by(10, {.sample = true, .top_k = 1, .repetition_penalty = 1.1}).tokens == Tokens{3, 4});
  const Hypothesis of_beam = with_logits_above_by(10, {.beam = 2, .repetition_penalty = 1.1});
  CHECK(of_beam.tokens == Tokens{3, 3});
  CHECK(of_beam.log_probability == doctest::Approx(-1 - 1.1 - 4));
  CHECK(steady_greedy({.copy_bonus = 3.5}, {.source = {5}}) == Tokens{5, 5, 5, 5});
}

TEST_CASE("min-p keeps the tokens near the likeliest one, after the temperature") {
  const auto drawn = [](double temperature, double min_p) {
    const SearchOptions options{.n_best = 300, .sample = true, .temperature = temperature, .min_p = min_p};
    std::set<Token> firsts;
    for (const Hypothesis& h : steady_proposer().all(options, {}, 2)) firsts.insert(h.tokens.at(0));
    return firsts;
  };
  CHECK(drawn(1, 0.13) == std::set{3, 4, 5});  // exp(-2) is 0.135
  CHECK(drawn(1, 0.14) == std::set{3, 4});
  CHECK(drawn(2, 0.14) == std::set{3, 4, 5});
  CHECK(drawn(1, 1) == std::set{3});
  CHECK_ERROR(SearchOptions{.min_p = 0.1}.check(), "need sample to be true");
}

TEST_CASE("a negative exponent favours short outputs, and a beam of one is greedy under every rule to stop") {
  CHECK(steady_proposer().best({.beam = 12, .length_exponent = -1, .stop = Stop::certain}).score == -5 * 2);
  WatchedProposer ends_first([](const Tokens&) { return std::vector<double>{-9, -9, -1, -1.1}; });
  CHECK(ends_first.best({.beam = 1, .length_exponent = 3, .stop = Stop::certain}).tokens == Tokens{3});
}

TEST_CASE("a beam finds what it would if it scored every token, though it asks for at most 64 of each row") {
  constexpr Index vocabulary = 160;
  const Request request{.source = {7, 20, 33, 90}};
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    SearchOptions options{.beam = seed < 6 ? 4 : 130,
                          .min_length = 3,
                          .limit_end = LimitEnd::absent,
                          .repetition_penalty = std::array{1.0, 2.0, 0.05}[seed % 3],
                          .copy_bonus = seed % 3 == 1 ? 30.0 : 1.0};
    for (Token id = 10; seed % 2 == 1 && id < vocabulary; ++id) options.banned.push_back({id});
    WatchedProposer proposer = seeded_proposer(seed, vocabulary);
    const detail::Hypotheses found = proposer.all(options, request, 4);
    const auto expected = exhaustive_beam(seed, vocabulary, 3, options, request.source);
    REQUIRE(found.size() == expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) CHECK(found[i].tokens == expected[i].second);
    CHECK(proposer.largest_k <= 64);
  }
}

TEST_CASE("bans, end tokens and a beam's repetition penalty need only the likeliest tokens") {
  WatchedProposer proposer([](const Tokens& output) {
    std::vector<double> row = seeded_row(1, 500, output);
    row[token::end] = output.size() < 6 ? -50 : 0;
    return row;
  });
  SearchOptions options{.no_repeat = 2, .stop = Stop::full, .repetition_penalty = 1.5, .no_copy = 2, .end_tokens = {4}};
  for (Token id = 300; id < 500; ++id) options.banned.push_back({id});
  CHECK(proposer.best(options, {.source = {5, 6, 7}}, 30).tokens.size() >= 6);
  CHECK(proposer.whole_rows == 0);
}

TEST_CASE("the progress that a token brings is that of the whole terms and the longest partial match") {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::uint64_t draws = 0;
    const auto some_tokens = [&](std::uint64_t most) {
      Tokens tokens(Rng(seed).bits(draws++) % (most + 1));
      for (Token& id : tokens) id = static_cast<Token>(Rng(seed).bits(draws++) % 2);
      return tokens;
    };
    const std::vector<Tokens> terms{some_tokens(5), some_tokens(5), some_tokens(5)};
    Tokens output = some_tokens(7);
    const detail::TermProgress progress = detail::RequiredTerms(terms).progress(output);
    output.push_back(static_cast<Token>(seed % 3));
    Index whole = 0;
    Index part = 0;
    for (const Tokens& term : terms) {
      const bool held = term.empty() || !std::ranges::search(output, term).empty();
      whole += held ? std::ssize(term) : 0;
      for (Index n = 1; !held && n < std::ssize(term); ++n) {
        if (detail::ends_with_run(output, std::span(term).first(n))) part = std::max(part, n);
      }
    }
    CHECK(progress.after(output.back()) == whole + part);
  }
}

TEST_CASE("terms of more tokens than the beam is wide all appear") {
  Request request;
  for (Token id = 10; id < 100; id += 2) request.terms.push_back({id, id + 1});
  WatchedProposer proposer = seeded_proposer(1, 110);
  CHECK(proposer.best({}, request, 95).missing_terms == 0);
  CHECK(proposer.largest_k <= 64);
}
