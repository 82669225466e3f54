// Element-wise statements and reductions against double precision, under broadcasting and any strides.
#include <utility>
#include <vector>

#include "conformance/checks.hpp"

using namespace conformance;

namespace {

/// Shapes of a and b. b broadcasts to a, but for the last two.
const std::vector<std::pair<Shape, Shape>> shapes{{{}, {}},
                                                  {{37}, {37}},
                                                  {{1030}, {}},
                                                  {{5, 67}, {67}},
                                                  {{300, 3}, {300, 1}},
                                                  {{300, 3}, {3}},
                                                  {{2, 3, 5, 7}, {2, 3, 5, 7}},
                                                  {{2, 3, 5, 7}, {3, 1, 7}},
                                                  {{3, 2, 33, 4}, {3, 1, 33, 1}},
                                                  {{2, 3, 2, 3, 5}, {3, 2, 1, 5}},
                                                  {{9, 1}, {1, 40}},
                                                  {{2, 1, 5, 1}, {3, 1, 7}}};

/// Calls `check(problem)` for each pair of shapes, once contiguous and once with drawn strides.
template <class Check>
void for_each_problem(const Check& check) {
  int trial = 0;
  for (const auto& [a, b] : shapes) {
    const std::string both = detail::concat(a, " and ", b);
    CAPTURE(both);
    const Choices pick(trial++);
    check(StatementProblem{a, b});
    INFO("strided");
    check(StatementProblem{a, b, static_cast<Storage>(pick(0, {1, 2, 3})), pick.storage(1)});
  }
}

void compare(Scenarios::StatementTable Scenarios::*table, const StatementProblem& p) {
  for (const auto& entry : reference().*table) {
    const std::string& formula = entry.first;
    CAPTURE(formula);
    compare_with_reference(full_precision, [&](const Scenarios& run) { return (run.*table).at(formula)(p); });
  }
}

}  // namespace

TEST_CASE("every element-wise function has its value and its adjoint") {
  for_each_problem([](const StatementProblem& p) { compare(&Scenarios::formulas, p); });
}

TEST_CASE("statements have up to six axes") {
  compare(&Scenarios::formulas, {{2, 3, 2, 2, 3, 2}, {2, 1, 2, 1, 3, 1}, Storage::spaced, Storage::reversed});
}

TEST_CASE("reductions and moves along any axis have their values and their adjoints") {
  for_each_problem([](StatementProblem p) {
    for (p.axis = 0; p.axis < p.a.rank(); ++p.axis) {
      CAPTURE(p.axis);
      compare(&Scenarios::reductions, p);
    }
  });
}

TEST_CASE("reductions of many elements to few") {
  compare(&Scenarios::reductions, {.a = {5000, 3}, .b = {3}, .axis = 0});
  compare(&Scenarios::reductions, {.a = {3, 5000}, .b = {3, 1}, .axis = 1});
}

TEST_CASE("statements on empty tensors give empty results, and sums of zero") {
  const StatementProblem p{.a = {0, 3}, .b = {3}, .axis = 0};
  compare(&Scenarios::formulas, p);
  on_each_subject(full_precision, [&](const Scenarios& run, double /*tolerance*/) {
    CHECK(run.reductions.at("sum")(p).at("y") == Numbers{0});
    CHECK(run.reductions.at("sum along an axis")(p).at("y") == Numbers{0, 0, 0});
  });
}

TEST_CASE("a statement updates a strided view in place") {
  for_each_problem([](const StatementProblem& p) {
    if (detail::broadcast(p.a, p.b) != p.a) return;
    compare_with_reference(full_precision, [&](const Scenarios& run) { return run.update_in_place(p); });
  });
}

TEST_CASE("long sums do not drift") {
  const Results expected{{"of columns", {0.1, 0.1}}, {"in a gradient", {0.1, 0.1}}, {"of all", {0.1}}};
  on_each_subject({.fp64 = 1e-10, .fp32 = 1e-6}, [&](const Scenarios& run, double tolerance) {
    check_close(run.long_means(0.1), expected, tolerance);
  });
}

TEST_CASE("sums give the same bits on every run") {
  const StatementProblem p{.a = {5000, 3}, .b = {3}};
  check_repeatable(full_precision, [&](const Scenarios& run) { return run.formulas.at("exp and tanh")(p); });
}
