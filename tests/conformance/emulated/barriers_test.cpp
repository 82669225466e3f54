// Deletes each barrier of the real kernels in turn, and expects a wrong result.
#include <emulator.hpp>
#include <filesystem>
#include <fstream>
#include <functional>
#include <set>

#include "conformance/attention_problems.hpp"
#include "conformance/cuda/precisions.hpp"
#include "support/files.hpp"

using namespace conformance;

namespace {

using Solve = std::function<Results(const Scenarios&)>;

Solve attend(const AttentionProblem& p) {
  return [p](const Scenarios& run) { return run.attend.at(p.mask)(p); };
}

/// Between them these reach every barrier, and give it something to guard.
std::vector<Solve> problems() {
  AttentionProblem wide = self_attention(Mask::dman, {67});
  wide.options.key_heads = 1;
  wide.dk = wide.dv = 70;
  AttentionProblem grouped = self_attention(Mask::mixed, {130});
  grouped.options.key_heads = 1;
  AttentionProblem sparse = self_attention(Mask::tabled, {20}, 4);  // each head sees other tiles
  sparse.options.key_sequences = {400};
  sparse.options.key_heads = 1;
  sparse.dk = 56;
  return {
      [](const Scenarios& run) { return run.reductions.at("sum")({.a = {3000}, .b = {3000}}); },
      [](const Scenarios& run) { return run.on_rows.at("cross_entropy")({.rows = 2, .cols = 700}); },
      attend(grouped),
      attend(wide),
      attend(sparse),
  };
}

std::string place(const std::filesystem::path& file, int line) {
  return detail::concat(file.filename().string(), ':', line);
}

std::set<std::string> barriers_in_source() {
  std::set<std::string> places;
  for (const auto& file : std::filesystem::directory_iterator(support::test_file("../include/maskattn/backend/cuda"))) {
    std::ifstream in(file.path());
    std::string text;
    for (int line = 1; std::getline(in, text); ++line) {
      if (text.find("sync_block();") != std::string::npos) places.insert(place(file.path(), line));
    }
  }
  return places;
}

/// Whether a problem ends in a fault, or in a result that the conformance suite would refuse.
bool goes_wrong(const Solve& solve, const Results& expected, const emulator::Settings& settings) {
  const emulator::Scope scope(settings);
  try {
    const Results found = solve(scenarios_on<Cuda<float>>());
    return std::ranges::any_of(expected, [&](const auto& result) {
      return !(error(found.at(result.first), result.second) < full_precision.fp32);
    });
  } catch (const Error&) {
    return !emulator::clear_fault().empty();
  }
}

}  // namespace

TEST_CASE("the kernels go wrong without any one of their barriers") {
  std::vector<std::function<bool(const emulator::Barrier&)>> trials;
  for (const Solve& solve : problems()) {
    trials.emplace_back([solve, expected = solve(reference())](const emulator::Barrier& skipped) {
      return goes_wrong(solve, expected, {.order = emulator::Order::ascending, .skipped = skipped}) ||
             goes_wrong(solve, expected, {.order = emulator::Order::descending, .skipped = skipped});
    });
    REQUIRE_FALSE(trials.back()({}));
  }

  std::set<std::string> unreached = barriers_in_source();
  for (const emulator::Barrier& barrier : emulator::barriers_reached()) {
    const std::string where = place(barrier.file, barrier.line);
    CAPTURE(where);
    CHECK(unreached.erase(where) == 1);
    CHECK(std::ranges::any_of(trials, [&](const auto& fails_without) { return fails_without(barrier); }));
  }
  for (const std::string& where : unreached) FAIL_CHECK("no problem reaches the barrier at ", where);
}
