// Experiments from C++.
#include <maskattn/files/folder_writer.hpp>
#include <maskattn/translation.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"

using namespace maskattn;

namespace {

Experiment two_rates(const support::TempDir& dir, const char* out) {
  support::write_file(dir / "en", "owls hunt mice at night\nrain fell on the hills\na red kite flies high\n");
  support::write_file(dir / "de", "eulen jagen nachts die mäuse\nregen fiel auf die hügel\nein rotmilan fliegt hoch\n");
  Recipe recipe{.model = support::small_config(), .training = {.steps = 6, .warmup = 2}};
  recipe.model.vocabulary = 40;
  Recipe faster = recipe;
  faster.training.rate = 0.05;
  const CorpusFiles text{dir / "en", dir / "de"};
  return {
      .variants = {{"slow", recipe, 2}, {"../Fast", faster}}, .training = text, .validation = text, .out = dir / out};
}

ExperimentReport carry_out(const Experiment& experiment) {
  return run_experiment<Seq2Seq<Stack<DMAN, FFN>, Stack<DMAN, Cross, FFN>>>(experiment);
}

}  // namespace

TEST_CASE("an experiment that is stopped again and again ends as an unbroken one, and repeats no step") {
  const support::TempDir dir;
  const ExperimentReport whole = carry_out(two_rates(dir, "whole"));
  CHECK((whole.failures.empty() && !whole.stopped && whole.variants[1].score.difference));

  Experiment broken = two_rates(dir, "broken");
  int steps = 0;
  int limit = 0;
  broken.on_step = [&](const Progress& /*progress*/) { ++steps; };
  broken.should_stop = [&] { return steps >= limit; };
  ExperimentReport report;
  do {
    limit += 3;
    report = carry_out(broken);
  } while (report.stopped && limit < 100);
  CHECK(steps == 18);
  CHECK(report.variants[0].score.scores == whole.variants[0].score.scores);
  const auto weights = [&](const char* out, const char* run) {
    return support::read_file(dir / out / run / "model.safetensors");
  };
  for (const char* run : {"slow-seed1", "slow-seed2", "fast-seed1"})
    CHECK(weights("broken", run) == weights("whole", run));
  CHECK(weights("whole", "slow-seed1") != weights("whole", "slow-seed2"));
}

TEST_CASE("an initialiser that throws leaves the defaults before it to be freed once") {
  const auto missing = [] { return read_lines("no such file").front(); };
  CHECK_ERROR((Experiment{.out = missing()}), "no such file");
  CHECK_ERROR((TrainingRun{.cache = missing()}), "no such file");
}

TEST_CASE("an experiment checks everything before it trains, and never mixes runs of other settings or text") {
  const support::TempDir dir;
  Experiment experiment = two_rates(dir, "out");
  carry_out(experiment);
  experiment.on_step = [](const Progress& /*progress*/) { FAIL("it trains"); };
  experiment.variants[0].seeds = 3;
  const auto changed = [&](const auto& change) {
    Experiment other = experiment;
    change(other);
    return carry_out(other);
  };
  CHECK_ERROR(changed([](Experiment& e) { e.variants[1].recipe.training.steps = 7; }),
              "fast-seed1: was trained with steps=6, not 7");
  CHECK_ERROR(changed([](Experiment& e) { std::swap(e.training.source, e.training.target); }),
              "with other training text");
  CHECK_ERROR(changed([](Experiment& e) { e.variants[1].name = "SLOW!"; }), "would share its folders with 'slow'");
  CHECK_ERROR(changed([](Experiment& e) { e.variants[1].recipe.model.heads = 5; }), "variant '../Fast': setting heads");
  CHECK_ERROR(changed([](Experiment& e) { e.validation = {}; }), "no test or validation set");
  CHECK_ERROR(changed([&](Experiment& e) { e.test = {dir / "en", dir / "absent"}; }), "absent");
  support::check_holds(detail::concat(changed([](Experiment& e) { e.report_only = true; })), "| 2 of 3 |");

  const ExperimentReport other_search = changed([](Experiment& e) {
    e.variants[0].seeds = 1;
    e.variants[0].recipe.search.max_length = 2;
    e.metric = {"chrF", [](const Metric::Lines& outputs, const Metric::Lines& references) {
                  return corpus_chrf(outputs, {references}).statistics;
                }};
  });
  CHECK(other_search.variants[0].score.scores.size() == 1);
  CHECK(std::ranges::count_if(detail::files_in(dir / "out/slow-seed1"),
                              [](const auto& file) { return file.extension() == ".txt"; }) == 2);
}
