// Beam search on scripted probabilities.
#include <functional>
#include <map>
#include <maskattn/decode/search.hpp>

#include "support/numbers.hpp"

using namespace maskattn;
using detail::Candidate;

namespace {

constexpr Token a = 3;
constexpr Token b = 4;
constexpr Token end = token::end;

/// The log-probabilities that follow each prefix. All others are -50.
using Script = std::map<Tokens, std::map<Token, double>>;

struct Scripted {
  Script script;
  std::vector<Tokens> prefixes{};
  std::vector<Candidate> out{};

  std::span<const Candidate> next(std::span<const Index> parents, std::span<const Token> tokens, Index k) {
    std::vector<Tokens> longer(parents.size());
    out.clear();
    for (std::size_t i = 0; i < parents.size(); ++i) {
      if (!prefixes.empty()) (longer[i] = prefixes[parents[i]]).push_back(tokens[i]);
      std::vector<Candidate> all{{0, -50}, {1, -50}, {end, -50}, {a, -50}, {b, -50}};
      for (const auto& [id, value] : script[longer[i]]) all[id].log_probability = value;
      const Candidate ending = all[end];
      std::ranges::stable_sort(all, std::greater{}, &Candidate::log_probability);
      out.insert(out.end(), all.begin(), all.begin() + std::min<Index>(k, 5));
      out.push_back(ending);
    }
    prefixes = longer;
    return out;
  }
};

Hypothesis best(const Script& script, const SearchOptions& options, Index limit = 10) {
  Scripted proposer{script};
  return detail::search(proposer, std::vector{limit}, options).front();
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
  CHECK_ERROR(best({{{}, {{end, std::nan("")}}}}, {}), "NaN");
  CHECK_ERROR(SearchOptions{.beam = 0}.check(), "setting beam is 0");
  CHECK_ERROR(SearchOptions{.max_length = 1}.check(), "max_length is 1");
}
