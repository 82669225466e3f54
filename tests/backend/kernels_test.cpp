// What only the CPU's kernels promise: their vectorised functions, their threads and their plan of tasks.
#include <map>
#include <maskattn/backend/cpu/cpu.hpp>
#include <numeric>
#include <set>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;
using B = Cpu<float>;
using L = detail::Lanes<float>;

static_assert(Backend<Cpu<float>> && Backend<Cpu<double>> && !Backend<float>);

namespace {

MatrixView<const float> matrix(const std::vector<float>& values, Index rows, Index cols) {
  return {values.data(), rows, cols, cols};
}

float first_lane(L x) {
  float value = 0;
  x.store(&value, 1);
  return value;
}

}  // namespace

TEST_CASE("vectorised functions agree with the standard library") {
  std::vector<double> found;
  std::vector<double> expected;
  for (int i = -2000; i <= 2000; ++i) {
    const float x = static_cast<float>(i) / 25;
    const double exact = x;
    found.insert(found.end(), {first_lane(exp(L(x))) / std::exp(exact), first_lane(tanh(L(x / 16))),
                               first_lane(erf(L(x / 16))), first_lane(log(L(std::abs(x) + 1e-3F)))});
    expected.insert(expected.end(), {1, std::tanh(exact / 16), std::erf(exact / 16), std::log(std::abs(exact) + 1e-3)});
  }
  CHECK(distance(found, expected) < 1e-6);
  CHECK(first_lane(exp(L(-L::infinity))) == 0);
  CHECK(first_lane(exp(L(200))) == L::infinity);
  CHECK(std::isnan(first_lane(exp(L(std::nanf(""))))));
  CHECK(first_lane(sqrt(L(16))) == 4);
}

TEST_CASE("a kernel finishes even if its caller's task group is cancelled") {
  const std::vector<float> ones(400 * 400, 1);
  std::vector<float> c(400 * 400);
  tbb::task_group group;
  group.run_and_wait([&] {
    group.cancel();
    B::product({c.data(), 400, 400, 400}, matrix(ones, 400, 400), matrix(ones, 400, 400), {});
  });
  CHECK(std::ranges::count(c, 400.0F) == 400 * 400);
}

TEST_CASE("kernels leave the caller's floating-point mode as it was") {
  B::for_each(4, [](Index /*job*/) {});
  const volatile float tiny = 1e-30F;
  CHECK(tiny * 1e-10F > 0);
}

namespace {

/// Only the sizes of a call, which are all that its plan depends on.
detail::AttentionArguments<float> sized(const Sequences& queries, const Sequences& keys, Index heads, Index group = 1) {
  const detail::Heads<const float> q{.rows = queries.rows(), .width = 64};
  const detail::Heads<const float> k{.rows = keys.rows(), .width = 64, .group = group};
  return {{q, k, k, heads}, queries, keys};
}

}  // namespace

TEST_CASE("attention's backward tasks take every pair once, and within a round share no row") {
  for (int trial = 0; trial < 40; ++trial) {
    CAPTURE(trial);
    const auto draw = [&](Index i, Index n) { return static_cast<Index>(Rng(trial).bits(i) % n); };
    std::vector<Index> queries(1 + draw(0, 5));
    std::vector<Index> keys(queries.size());
    Index pairs = 0;
    for (Index i = 0; i < std::ssize(queries); ++i) {
      queries[i] = draw(10 + i, 4) * draw(20 + i, 300);
      keys[i] = draw(30 + i, 4) * draw(40 + i, 300);
      pairs += queries[i] * keys[i];
    }
    const Index group = 1 + draw(1, 2);
    const auto call = sized(queries, keys, group * (1 + draw(2, 3)), group);
    detail::PoolVector<Index> all(queries.size());
    std::iota(all.begin(), all.end(), 0);
    const detail::BackwardPlan plan(call, all, {});

    std::set<std::array<Index, 4>> corners;
    Index taken = 0;
    Index clashes = 0;
    for (Index round = 0; round < plan.rounds(); ++round) {
      std::map<std::array<Index, 3>, Index> owners;
      for (Index n = 0; n < plan.tasks(); ++n) {
        const auto claim = [&](Index side, Index head, Index first, Index count) {
          for (Index row = first; row < first + count; ++row) {
            clashes += owners.try_emplace({side, head, row}, n).first->second != n ? 1 : 0;
          }
        };
        plan.for_each_region(call, plan.task(n), round, [&](const detail::Region& region) {
          const detail::Site& at = region.first;
          claim(0, at.head, at.query_row, region.queries);
          claim(1, at.head / group, at.key_row, region.keys);
          if (corners.insert({at.sequence, at.head, at.query, at.key}).second) taken += region.queries * region.keys;
        });
      }
    }
    CHECK(clashes == 0);
    CHECK(taken == pairs * call.heads);
  }
}

TEST_CASE("a long sequence does not share a backward plan with short ones") {
  using Groups = detail::PoolVector<detail::PoolVector<Index>>;
  const Sequences mixed{3, 30'000, 0, 20'000, 1000, 50};
  CHECK((detail::of_similar_length(sized(mixed, mixed, 1)) == Groups{{1, 3}, {4}, {0, 2, 5}}));
  const Sequences sentences{3, 500, 20};
  CHECK(detail::of_similar_length(sized(sentences, sentences, 1)).size() == 1);
}

TEST_CASE("one long head makes many backward tasks, and a shared bias is not copied for each") {
  CHECK(detail::BackwardPlan(sized({4096}, {4096}, 1), {0}, {}).tasks() >= 16);

  const Sequences batch = Sequences::uniform(8, 2048);
  const detail::SharedGradient bias{{.sequences = true, .heads = true}, Index{2048} * 2048, true};
  const detail::BackwardPlan plan(sized(batch, batch, 4), {0, 1, 2, 3, 4, 5, 6, 7}, std::span(&bias, 1));
  CHECK(plan.copies(bias.sharing) == 1);
  CHECK(plan.tasks() >= 16);
}
