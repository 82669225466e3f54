// The rates and the batches of a hand-written loop.
#include <maskattn/backend/cpu/cpu.hpp>
#include <maskattn/train/batches.hpp>
#include <maskattn/train/config.hpp>
#include <set>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

std::vector<double> first_rates(const LearningRate& rate, Index steps) {
  std::vector<double> all(steps);
  for (Index step = 0; step < steps; ++step) all[step] = rate(step);
  return all;
}

/// From 0 to 19 rows each.
Sequences ragged_data(Index count) {
  std::vector<Index> lengths(count);
  for (Index i = 0; i < count; ++i) lengths[i] = static_cast<Index>(Rng(5).bits(i) % 20);
  return lengths;
}

const std::array batch_limits{
    BatchOptions{.sequences = 7}, BatchOptions{.rows = 30}, BatchOptions{.sequences = 3, .rows = 19},
    BatchOptions{.rows = 40, .similar_lengths = true}, BatchOptions{.sequences = 1000, .similar_lengths = true}};

}  // namespace

TEST_CASE("the lists of a temporary minibatch outlive it") {
  Batches batches(ragged_data(9), {.sequences = 9}, Rng(1));
  const std::vector<Index>& places = batches.at(0).places();
  const Sequences& sequences = batches.at(0).sequences();
  CHECK(std::set(places.begin(), places.end()) == std::set<Index>{0, 1, 2, 3, 4, 5, 6, 7, 8});
  CHECK(sequences.rows() == ragged_data(9).rows());
}

TEST_CASE("a learning rate rises to its peak and falls by its schedule") {
  CHECK(distance(first_rates({.peak = 4, .warmup = 2, .steps = 5}, 7), {2, 4, 3, 2, 1, 0, 0}) == 0);
  CHECK(distance(first_rates({.peak = 5, .warmup = 2, .steps = 5, .lowest = 1}, 7), {2.5, 5, 4, 3, 2, 1, 1}) == 0);
  CHECK(distance(first_rates({.peak = 3, .warmup = 3, .schedule = Schedule::constant}, 5), {1, 2, 3, 3, 3}) == 0);
  const LearningRate cosine{.peak = 5, .schedule = Schedule::cosine, .steps = 3, .lowest = 1};
  CHECK(distance(first_rates(cosine, 5), {5, 4, 2, 1, 1}) < 1e-15);
  CHECK(LearningRate{.peak = 1, .warmup = 4, .schedule = Schedule::inverse_sqrt}(15) == 0.5);
  CHECK(TrainConfig{.rate = 4, .warmup = 0, .schedule = Schedule::cosine}.rate_at(2, 3) == doctest::Approx(3));

  CHECK_ERROR(LearningRate{}(0), "needs the length of the run");
  CHECK_ERROR(cosine(-1), "the step is -1");
  CHECK_ERROR((LearningRate{.warmup = -2, .steps = 1}(0)), "warmup is -2");
  CHECK_ERROR((LearningRate{.peak = 1, .steps = 1, .lowest = 2}(0)), "peak is 1 and lowest is 2");
  CHECK_ERROR((LearningRate{.peak = support::infinity, .steps = 1}(0)), "must be finite");
}

TEST_CASE("an epoch of batches uses each sequence once, within the limits") {
  const Sequences data = ragged_data(100);
  for (const BatchOptions& options : batch_limits) {
    Batches batches(data, options, Rng(1));
    std::set<std::vector<Index>> orders;
    for (Index epoch = 0; epoch < 6; ++epoch) {
      std::vector<Index> seen;
      for (Index step = batches.steps_in(epoch); step < batches.steps_in(epoch + 1); ++step) {
        const Minibatch batch = batches.at(step);
        CHECK(batches.epoch_of(step) == epoch);
        CHECK(batch.sequences().count() > 0);
        CHECK((options.sequences == 0 || batch.sequences().count() <= options.sequences));
        CHECK((options.rows == 0 || batch.sequences().rows() <= options.rows));
        seen.insert(seen.end(), batch.places().begin(), batch.places().end());
      }
      CHECK(seen.size() == 100);
      CHECK(std::set(seen.begin(), seen.end()).size() == 100);
      orders.insert(seen);
    }
    CHECK(orders.size() == 6);
  }
  CHECK(Batches(data, {.sequences = 7}, Rng(1)).steps_in(2) == 30);
  CHECK(Batches(Sequences::uniform(12, 5), {.rows = 20}, Rng(1)).steps_in(2) == 6);
  CHECK(Batches({0, 0}, {.sequences = 2}, Rng(1)).at(3).sequences().count() == 2);
}

TEST_CASE("a step's batch follows from the seed and the step alone") {
  const Sequences data = ragged_data(50);
  for (const BatchOptions& options : batch_limits) {
    Batches in_order(data, options, Rng(1));
    std::vector<std::vector<Index>> expected(90);
    for (Index step = 0; step < 90; ++step) expected[step] = in_order.at(step).places();
    for (const Index step : {89, 0, 41, 17}) {
      CHECK(in_order.at(step).places() == expected[step]);
      CHECK(Batches(data, options, Rng(1)).at(step).places() == expected[step]);
    }
    CHECK(Batches(data, options, Rng(2)).at(0).places() != expected[0]);
  }
}

TEST_CASE("batches of similar lengths come in a shuffled order") {
  const Sequences data = ragged_data(400);
  Batches batches(data, {.sequences = 10, .similar_lengths = true}, Rng(1));
  std::vector<Index> longest;
  for (Index step = 0; step < batches.steps_in(1); ++step) {
    const Minibatch batch = batches.at(step);
    longest.push_back(batch.sequences().longest());
    for (const Index i : batch.places()) CHECK(data.length(i) >= longest.back() - 1);
  }
  CHECK_FALSE(std::ranges::is_sorted(longest));
}

TEST_CASE("a batch picks its rows and labels from tensors of any strides, and from lists") {
  const Sequences data{2, 0, 1, 3};
  const Minibatch batch(data, std::vector<Index>{3, 1, 0});
  const auto x = Tensor<>::generate({6, 1, 2}, [](Index i) { return i; });
  const Tensor<> strided = x.transposed(0, 2).clone().transposed(0, 2);
  for (const Tensor<>& all : {x, strided}) {
    CHECK(batch.per_row(all).shape() == Shape{5, 1, 2});
    CHECK(distance(batch.per_row(all), {6, 7, 8, 9, 10, 11, 0, 1, 2, 3}) == 0);
    CHECK(Minibatch(data, std::vector<Index>{1}).per_row(all).to_vector().empty());
  }
  CHECK(batch.per_row(Tensor<>::zeros({6, 0})).shape() == Shape{5, 0});
  CHECK(distance(batch.per_sequence(Tensor<>({4}, {10, 11, 12, 13})), {13, 11, 10}) == 0);
  CHECK(batch.per_row(Tokens{0, 1, 2, 3, 4, 5}) == Tokens{3, 4, 5, 0, 1});
  CHECK(batch.per_sequence(std::array<std::string, 4>{"a", "b", "c", "d"}) == std::vector<std::string>{"d", "b", "a"});

  // Dropout is a function of these.
  CHECK(batch.sequences().row_id(1) == data.row_id(4));
  CHECK(batch.sequences().row_id(3) == data.row_id(0));
}

TEST_CASE("misused batches say what is wrong") {
  const Sequences data{2, 5};
  CHECK_ERROR(Batches({}, {.sequences = 1}, Rng()), "the data set has no sequences");
  CHECK_ERROR(Batches(data, {}, Rng()), "one must be above 0");
  CHECK_ERROR(Batches(data, {.sequences = 1, .rows = -1}, Rng()), "rows is -1");
  CHECK_ERROR(Batches(data, {.rows = 4}, Rng()), "sequence 1 has 5 rows, but a batch may have only 4");
  Batches batches(data, {.sequences = 1}, Rng());
  CHECK_ERROR(batches.at(-1), "the step is -1");
  CHECK_ERROR(batches.steps_in(-1), "epochs is -1");
  CHECK_ERROR(batches.at(0).per_row(Tokens(2)), "per_row: 2 entries for a data set of 7 rows");
  CHECK_ERROR(batches.at(0).per_sequence(Tensor<>::zeros({7, 2})), "7 entries for a data set of 2 sequences");
  CHECK_ERROR(Minibatch(data, std::vector<Index>{2}), "sequence 2 lies outside the 2");
}
