// Comparisons over seeds and sentences.
#include <maskattn/metrics/seeds.hpp>

#include "support/metrics.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using doctest::Approx;
using support::MeanOfLines;

namespace {

/// Its lines score `level`, plus noise of this deviation.
SegmentStatistics run_at(double level, double noise = 0, const Rng& rng = Rng(), int lines = 50) {
  std::vector<MeanOfLines> all(lines);
  for (int i = 0; i < lines; ++i) all[i] = {level + noise * rng.normal(i), 1};
  return SegmentStatistics(all);
}

}  // namespace

TEST_CASE("Student's margins are those of the tables") {
  for (const auto& [degrees, margin] :
       {std::pair{1, 12.7062}, {2, 4.3027}, {3, 3.1824}, {4, 2.7764}, {9, 2.2622}, {1000, 1.9623}}) {
    CHECK(detail::t_critical(degrees) == Approx(margin).epsilon(3e-5));
  }
}

TEST_CASE("where only seeds vary, a difference is tested by the pooled t-test") {
  const SeededComparison found = compare_over_seeds(
      {{run_at(30), run_at(31), run_at(32)}, {run_at(33), run_at(34), run_at(35)}, {run_at(29)}, {}});
  CHECK(found.seed_deviation.value() == Approx(1));
  CHECK(found.systems[0].seed_margin.value() == Approx(4.302653 / std::sqrt(3)));
  CHECK(!found.systems[0].difference);
  CHECK(found.systems[1].difference.value().value == Approx(3));
  CHECK(found.systems[1].difference.value().p_value == Approx(0.0213116));  // t = 3 / sqrt(2 / 3), with 4 degrees
  CHECK(!found.systems[2].seed_margin);
  CHECK(found.systems[2].difference.value().margin == Approx(2.776445 * std::sqrt(4 / 3.0)));
  CHECK((found.systems[3].scores.empty() && !found.systems[3].difference));
}

TEST_CASE("the same models under another search are paired by seed, and their spread counts once") {
  const SeededComparison found = compare_over_seeds(
      {{run_at(20), run_at(30), run_at(40)}, {run_at(21), run_at(32), run_at(43)}, {run_at(30)}}, {}, {0, 0, 2});
  CHECK(found.seed_deviation.value() == Approx(10));
  CHECK(found.systems[1].difference.value().margin == Approx(4.302653 / std::sqrt(3)));  // of 1, 2 and 3
  CHECK(found.systems[2].difference.value().margin == Approx(4.302653 * 10 * std::sqrt(4 / 3.0)));
  CHECK_ERROR(compare_over_seeds({{}, {}}, {}, {0}), "1 models for 2 systems");
}

TEST_CASE("with one seed each, the sentences alone decide, and are paired") {
  const SegmentStatistics run = run_at(30, 10);
  const SeededComparison found = compare_over_seeds({{run}, {run}, {run_at(30.1, 10)}, {run_at(30, 10, Rng(2))}});
  CHECK(!found.seed_deviation);
  CHECK(found.systems[0].sentence_margin == confidence_interval(run).margin());
  CHECK(found.systems[1].difference.value().p_value == 1);
  CHECK(found.systems[2].difference.value().p_value < 1e-6);
  CHECK(found.systems[3].difference.value().margin == Approx(1.96 * 10 * std::sqrt(2 / 50.0)).epsilon(0.25));
  CHECK(!compare_over_seeds({{}, {run}}).systems[1].difference);
  CHECK_ERROR(compare_over_seeds({{run}, {run_at(30, 0, Rng(), 7)}}), "one run has 50 lines and another 7");
}

TEST_CASE("equal systems seldom differ significantly, though their seeds vary more than their sentences") {
  constexpr int trials = 200;
  int over_both = 0;
  int over_sentences = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const auto run = [&](int i) { return run_at(Rng(trial).normal(i), 2, Rng(trial).fold(i), 30); };
    const auto differs = [](const std::vector<std::vector<SegmentStatistics>>& systems) {
      return compare_over_seeds(systems, {.resamples = 50}).systems[1].difference.value().p_value < 0.05 ? 1 : 0;
    };
    over_both += differs({{run(0), run(1), run(2)}, {run(3)}, {run(4), run(5), run(6)}});
    over_sentences += differs({{run(0)}, {run(3)}});
  }
  CHECK(over_both <= trials * 7 / 100);
  CHECK(over_sentences >= trials / 3);
}
