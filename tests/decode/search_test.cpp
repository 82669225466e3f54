// Beam search, sampling and their rules, on scripted probabilities.
#include <functional>
#include <map>
#include <maskattn/decode/search.hpp>
#include <maskattn/decode/tree_grammar.hpp>
#include <set>

#include "support/numbers.hpp"
#include "support/proposer.hpp"

using namespace maskattn;

namespace {

constexpr Token a = 3;
constexpr Token b = 4;
constexpr Token end = token::end;

/// The log-probabilities that follow each prefix. All others are -50.
using Script = std::map<Tokens, std::map<Token, double>>;

support::PlainProposer::Next scripted(const Script& script) {
  return [script](const Tokens& output) {
    std::vector<double> all(5, -50);
    if (!script.contains(output)) return all;
    for (const auto& [id, value] : script.at(output)) all[id] = value;
    return all;
  };
}

/// Any log-probabilities, which follow from the seed and the output.
support::PlainProposer::Next arbitrary(std::uint64_t seed, Index vocabulary) {
  return [=](const Tokens& output) {
    Rng rng(seed);
    for (const Token token : output) rng = rng.fold(token);
    std::vector<double> all(vocabulary);
    for (Index i = 0; i < vocabulary; ++i) all[i] = -4 * rng.uniform(i);
    return all;
  };
}

std::vector<Hypothesis> found(support::PlainProposer::Next next, const SearchOptions& options,
                              const Request& request = {}, Index limit = 10) {
  support::PlainProposer proposer(std::move(next));
  return detail::search(proposer, std::vector{detail::Rules(request, options, limit)}).front();
}

Hypothesis best(const Script& script, const SearchOptions& options, Index limit = 10) {
  return found(scripted(script), options, {}, limit).front();
}

bool holds(const Tokens& output, const Tokens& term) { return !std::ranges::search(output, term).empty(); }

/// How often each first token is drawn, of a, b and the unknown token with probabilities 0.5, 0.3 and 0.2.
std::vector<double> shares(SearchOptions options) {
  options.sample = true;
  options.n_best = 4000;
  std::vector<double> counts(3);
  const Script script{{{}, {{a, std::log(0.5)}, {b, std::log(0.3)}, {token::unknown, std::log(0.2)}}}};
  for (const Hypothesis& h : found(scripted(script), options, {}, 2))
    counts.at(h.tokens.at(0) == 0 ? 2 : h.tokens[0] - a) += 1.0 / 4000;
  return counts;
}

}  // namespace

TEST_CASE("the length exponent decides between a short and a long ending") {
  const Script script{{{}, {{a, -0.5}, {b, -0.6}}},
                      {{a}, {{end, -0.5}}},
                      {{b}, {{b, -0.5}}},
                      {{b, b}, {{b, -0.05}}},
                      {{b, b, b}, {{end, -0.05}}}};
  CHECK(best(script, {.beam = 2, .length_exponent = 1}).tokens == Tokens{b, b, b});
  CHECK(best(script, {.beam = 2, .length_exponent = 0}).tokens == Tokens{a});
  CHECK(best(script, {.beam = 2, .length_exponent = 1}).score == doctest::Approx(-1.2 / 4));
  CHECK(best(script, {.beam = 2, .length_penalty = LengthPenalty::gnmt}).score == doctest::Approx(-1.2 / (9.0 / 6)));
}

TEST_CASE("a beam finds what greedy search misses") {
  const Script script{{{}, {{a, -0.5}, {b, -1}}}, {{a}, {{end, -2}}}, {{b}, {{end, -0.1}}}};
  CHECK(best(script, {.beam = 1}).tokens == Tokens{a});
  CHECK(best(script, {.beam = 2}).tokens == Tokens{b});
  CHECK(best(script, {.beam = 50}).tokens == Tokens{b});
}

TEST_CASE("the log-probability counts the end token") {
  const Script script{{{}, {{a, std::log(0.5)}}}, {{a}, {{b, std::log(0.25)}}}, {{a, b}, {{end, std::log(0.5)}}}};
  CHECK(best(script, {}).log_probability == doctest::Approx(-2.7726).epsilon(1e-4));
  CHECK_FALSE(best(script, {}).truncated);
}

TEST_CASE("the output is not empty, and holds no start token, however likely") {
  const Script script{{{}, {{end, -0.1}, {token::start, -0.2}, {b, -5}}}, {{b}, {{end, -0.1}}}};
  CHECK(best(script, {.beam = 1}).tokens == Tokens{b});
}

TEST_CASE("the limit counts the end token, and is reported") {
  const Script script{{{}, {{a, -0.1}}}, {{a}, {{a, -0.1}}}, {{a, a}, {{a, -0.1}, {end, -9}}}};
  const Hypothesis cut = best(script, {.beam = 1}, 3);
  CHECK(cut.tokens == Tokens{a, a});
  CHECK(cut.truncated);
  CHECK(cut.log_probability == doctest::Approx(-9.2));
}

TEST_CASE("NaN and bad options are errors") {
  CHECK_ERROR(best({{{}, {{a, std::nan("")}}}}, {}), "NaN");
  CHECK_ERROR(SearchOptions{.beam = 0}.check(), "setting beam is 0");
  CHECK_ERROR(SearchOptions{.max_length = 1}.check(), "max_length is 1");
}

TEST_CASE("a beam wider than the vocabulary gives every output after a prefix once, sorted and finite") {
  const auto all = found(arbitrary(1, 5), {.beam = 50, .n_best = 50}, {.prefix = {b, a}}, 5);
  CHECK(all.size() == 1 + 3 + 9);
  std::set<Tokens> distinct;
  for (const Hypothesis& h : all) {
    CHECK(Tokens(h.tokens.begin(), h.tokens.begin() + 2) == Tokens{b, a});
    CHECK(std::isfinite(h.score));
    distinct.insert(h.tokens);
  }
  CHECK(distinct.size() == all.size());
  CHECK(std::ranges::is_sorted(all, std::greater{}, &Hypothesis::score));
  CHECK(found(arbitrary(1, 5), {.beam = 1, .n_best = 3}).size() == 3);
}

TEST_CASE("a prefix is forced however unlikely, and counts in the log-probability") {
  const Script script{{{}, {{a, -0.1}, {b, -7}}}, {{b}, {{end, -0.5}}}};
  const Hypothesis forced = found(scripted(script), {}, {.prefix = {b}}).front();
  CHECK(forced.tokens == Tokens{b});
  CHECK(forced.log_probability == doctest::Approx(-7.5));
  CHECK_ERROR(found(scripted(script), {}, {.prefix = {9}}), "token 9 lies outside the 5 entries");
}

TEST_CASE("search and sampling keep the minimum length, and repeat no n-gram") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    const auto n = static_cast<Index>(1 + seed % 3);
    const SearchOptions options{.beam = 3, .min_length = 7, .no_repeat = n, .n_best = 3, .sample = seed % 2 == 0};
    for (const Hypothesis& h : found(arbitrary(seed, n == 1 ? 12 : 6), options, {}, 12)) {
      CHECK(h.tokens.size() >= 7);
      std::set<Tokens> seen;
      for (auto t = h.tokens.begin(); n <= h.tokens.end() - t; ++t) CHECK(seen.emplace(t, t + n).second);
    }
  }
}

TEST_CASE("blocking takes the best token that is left, and ends an output that has none") {
  const auto falling = [](const Tokens&) { return std::vector<double>{-5, -1, -9, -2, -3, -4}; };
  CHECK(found(falling, {.beam = 1, .min_length = 8, .no_repeat = 1}).front().tokens == Tokens{3, 4, 5, 0});
  CHECK(found(falling, {.beam = 1, .no_repeat = 2}, {}, 8).front().tokens == Tokens{3, 3, 4, 3, 5, 3, 0});
}

TEST_CASE("required terms appear, or the output is flagged") {
  const Request request{.terms = {{5, 5, 6}, {7}, {5, 6, 8}}};
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    for (const Hypothesis& h : found(arbitrary(seed, 40), {.beam = static_cast<Index>(1 + seed % 4)}, request, 14)) {
      CHECK(h.missing_terms == 0);
      for (const Tokens& term : request.terms) CHECK(holds(h.tokens, term));
    }
    CHECK(found(arbitrary(seed, 40), {}, request, 4).front().missing_terms > 0);
  }
  CHECK_ERROR(found(arbitrary(1, 9), {.sample = true}, request), "need a beam search");
}

TEST_CASE("a required term goes where it costs least") {
  const Script script{{{}, {{a, -0.1}, {b, -9}}},
                      {{a}, {{a, -0.1}, {b, -9}}},
                      {{a, a}, {{end, -0.1}, {b, -3}}},
                      {{a, a, b}, {{end, -0.1}}}};
  CHECK(found(scripted(script), {.beam = 1}, {.terms = {{b}}}).front().tokens == Tokens{a, a, b});
}

TEST_CASE("samples follow the temperature, top-k and top-p") {
  const auto near = [](const std::vector<double>& drawn, const std::vector<double>& expected) {
    for (std::size_t i = 0; i < 3; ++i) CHECK(std::abs(drawn[i] - expected[i]) <= 4 * std::sqrt(expected[i] / 4000));
  };
  near(shares({}), {0.5, 0.3, 0.2});
  near(shares({.temperature = 0.5}), {25.0 / 38, 9.0 / 38, 4.0 / 38});
  near(shares({.temperature = 1e-6}), {1, 0, 0});
  near(shares({.top_k = 2}), {0.625, 0.375, 0});
  near(shares({.top_p = 0.79}), {0.625, 0.375, 0});
  near(shares({.top_p = 0.81}), {0.5, 0.3, 0.2});
  near(shares({.top_k = 2, .top_p = 0.6}), {1, 0, 0});
  CHECK(shares({.sample_seed = 2}) != shares({}));
  CHECK_ERROR(SearchOptions{.top_k = 3}.check(), "need sample to be true");
}

TEST_CASE("under the tree grammar every output is one tree over the words, within any limit that it fits") {
  const TreeGrammar grammar(std::vector<TreeGrammar::Bracket>{{3, 4}, {5, 6}}, {7, 8});
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const auto words = static_cast<Index>(1 + seed % 7);
    const Index limit = TreeGrammar::shortest(words) + static_cast<Index>(seed % 11);
    const SearchOptions options{.beam = 2, .n_best = 2, .sample = seed % 2 == 0};
    for (const Hypothesis& h : found(arbitrary(seed, 10), options, {.grammar = grammar.over(words)}, limit)) {
      std::string text;
      for (const Token token : h.tokens) text += "___()[]ww_"[token];
      CHECK(std::ranges::count(text, 'w') == words);
      CHECK(std::ssize(text) < limit);
      CHECK(text.front() != 'w');
      // A constituent of words becomes a word, until the whole is one.
      for (std::size_t open = text.find_last_of("(["); open != std::string::npos; open = text.find_last_of("([")) {
        const std::size_t close = text.find_first_not_of('w', open + 1);
        REQUIRE(close > open + 1);
        REQUIRE(text.at(close) == (text[open] == '(' ? ')' : ']'));
        text.replace(open, close - open + 1, "w");
      }
      CHECK(text == "w");
    }
  }
  CHECK_ERROR(found(arbitrary(1, 10), {}, {.grammar = grammar.over(4)}, 6), "needs a max_length of 7, not 6");
}
