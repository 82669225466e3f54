// Attention on inputs small enough to work out by hand, each of a kind that implementations get wrong.
#include <cmath>

#include "conformance/checks.hpp"

using namespace conformance;

namespace {

constexpr Tolerances tolerances{.fp64 = 1e-12, .fp32 = 1e-6, .bf16 = attention_tolerances.bf16};
const double not_a_number = std::nan("");

/// A result that is all zeros must be exactly so.
void check(const WorkedProblem& p, const Results& expected) {
  on_each_subject(tolerances, [&](const Scenarios& run, double tolerance) {
    const Results found = run.work_out.at(p.given)(p);
    for (const auto& result : expected) {
      CAPTURE(result.first);
      const bool zeros = result.second == Numbers(result.second.size());
      CHECK(distance(found.at(result.first), result.second) <= (zeros ? 0 : tolerance));
    }
  });
}

void check_not_a_number(const WorkedProblem& p) {
  on_each_subject(tolerances, [&](const Scenarios& run, double /*tolerance*/) {
    CHECK(std::isnan(run.work_out.at(p.given)(p).at("y").at(0)));
  });
}

}  // namespace

TEST_CASE("a query that sees no key has zero output, weights and gradients") {
  const Results expected{{"y", {1.5, 0}},
                         {"weights", {0.5, 0.5, 0, 0, 0, 0}},
                         {"dq", {0, 0}},
                         {"dk", {-0.25, 0.25, 0}},
                         {"dv", {0.5, 0.5, 0}}};
  const double hidden = -support::infinity;
  check({.queries = 2, .given = Given::keep, .mask = {1, 1, 0, 0, 0, 0}}, expected);
  check({.queries = 2, .given = Given::factor, .mask = {1, 1, 0, 0, 0, 0}}, expected);
  check({.queries = 2, .given = Given::bias, .mask = {0, 0, hidden, hidden, hidden, hidden}}, expected);
}

TEST_CASE("what a mask hides does not leak, forward or backward") {
  WorkedProblem p{.mask = {1, 1, 0}};
  SUBCASE("under a predicate") { p.given = Given::keep; }
  SUBCASE("under a factor of zero") { p.given = Given::factor; }
  SUBCASE("under a bias of minus infinity") {
    p.given = Given::bias;
    p.mask = {0, 0, -support::infinity};
  }
  for (const double poison : {not_a_number, support::infinity}) {
    CAPTURE(poison);
    p.scores[2] = p.values[2] = poison;
    check(p, {{"y", {1.5}}, {"weights", {0.5, 0.5, 0}}, {"dq", {0}}, {"dk", {-0.25, 0.25, 0}}, {"dv", {0.5, 0.5, 0}}});
  }
}

TEST_CASE("a query that the loss leaves out has no part in any gradient, even if it is NaN") {
  const Numbers dk{-0.25, 0.25, 0};
  const Results expected{{"dq", {0, 0}}, {"dk", dk}, {"dv", {0.5, 0.5, 0}}};
  check({.queries = 2, .given = Given::keep, .mask = {1, 1, 0, 1, 1, 0}, .padded = true}, expected);
  const double hidden = -support::infinity;
  check({.queries = 2, .given = Given::bias, .mask = {0, 0, hidden, not_a_number, 0, 0}, .padded = true},
        {{"dk", dk}, {"dmask", {-0.25, 0.25, 0, 0, 0, 0}}});
  check({.queries = 2, .padded = true}, {{"dv", Numbers(3, 1.0 / 3)}});
}

TEST_CASE("an additive mask is refused in place of one that keeps keys") {
  on_each_subject(tolerances, [&](const Scenarios& run, double /*tolerance*/) {
    for (const double hidden : {-support::infinity, -1e9, -1e4}) {
      const WorkedProblem p{.queries = 2, .given = Given::keep, .mask = {0, 0, 0, 0, hidden, 0}};
      CHECK_ERROR(run.work_out.at(p.given)(p), "use mask::bias");
    }
  });
}

TEST_CASE("a NaN that is visible stays visible") {
  check_not_a_number({.scores = {0, not_a_number, 0}, .given = Given::keep, .mask = {1, 1, 0}});
  check_not_a_number({.values = {1, not_a_number, 6}, .given = Given::keep, .mask = {1, 1, 0}});
}

TEST_CASE("a NaN reaches only the queries that see it") {
  const WorkedProblem p{.queries = 2, .values = {1, 2, not_a_number}, .options = {.causal = true}};
  on_each_subject(tolerances, [&](const Scenarios& run, double tolerance) {
    const Numbers y = run.work_out.at(p.given)(p).at("y");
    CHECK(std::abs(y.at(0) - 1.5) < tolerance);
    CHECK(std::isnan(y.at(1)));
  });
}

TEST_CASE("a bias mistaken for a mask gives NaN, not a plausible number") {
  check_not_a_number({.given = Given::factor, .mask = {0, 0, -1e9}});
}

TEST_CASE("a soft mask has a gradient, even where it is zero") {
  check({.given = Given::factor, .mask = {1, 0.5, 0.5}}, {{"y", {2.5}}, {"dmask", {-0.75, -0.25, 1.75}}});
  check({.given = Given::factor, .mask = {1, 1, 0}}, {{"y", {1.5}}, {"dmask", {-0.25, 0.25, 2.25}}});
}

TEST_CASE("a large score under a zero of the mask does not drown the others") {
  check({.scores = {0, 0, 110}, .given = Given::factor, .mask = {1, 1, 0}}, {{"y", {1.5}}, {"dk", {-0.25, 0.25, 0}}});
}

TEST_CASE("the backward pass finds the forward pass's weights, however a large score is rounded") {
  for (const double score : {0x1.4p20, 0x1.ap26, 0x1.cp40}) {
    check({.scores = {score, 0, 0}, .options = {.scale = 0.3}}, {{"y", {1}}, {"dv", {1, 0, 0}}});
  }
}

TEST_CASE("a bias is added to the scores") {
  check({.given = Given::bias, .mask = {0, 0, 0}}, {{"y", {3}}, {"dmask", {-2.0 / 3, -1.0 / 3, 1}}});
  check({.given = Given::bias, .mask = {0, 0, -support::infinity}}, {{"y", {1.5}}, {"dmask", {-0.25, 0.25, 0}}});
}

TEST_CASE("causal queries continue the keys that came before them") {
  check({.queries = 2, .options = {.causal = true}}, {{"y", {1.5, 3}}});
  check({.queries = 2, .options = {.causal = true, .align = Align::start}}, {{"y", {1, 1.5}}});
}
