// The learning rate, the batches, and training on token ids.
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <new>
#include <set>

#include "support/models.hpp"
#include "support/numbers.hpp"
#include "support/sealed_backend.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::all_weights;
using support::distance;
using support::Man;
using support::reversals;
using support::small_config;

namespace {

std::atomic<long> allocations = 0;

const TrainConfig brief{.steps = 6, .warmup = 2, .batch_tokens = 100, .shard_tokens = 40};

template <class Model = Man<>>
std::vector<double> weights_after(const TrainConfig& config, Index examples = 60) {
  Model model(small_config(), Rng(1));
  const auto corpus = reversals(examples);
  Trainer(model, corpus, config).run();
  return all_weights(model);
}

}  // namespace

// Counts every allocation of this program. AddressSanitizer has its own versions, and turns the pool off.
#if !defined(MASKATTN_ADDRESS_SANITIZER)
void* operator new(std::size_t size, std::align_val_t alignment) {
  ++allocations;
  const auto unit = static_cast<std::size_t>(alignment);
  if (void* memory = std::aligned_alloc(unit, (size / unit + 1) * unit)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(std::size_t size) { return operator new(size, std::align_val_t{16}); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
#endif

TEST_CASE("the rate warms up, then falls by its schedule") {
  const TrainConfig linear{.rate = 1, .warmup = 4};
  CHECK(distance(std::vector{linear.rate_at(1, 7), linear.rate_at(4, 7), linear.rate_at(6, 7), linear.rate_at(7, 7)},
                 {0.25, 1, 0.5, 0.25}) == 0);
  CHECK(TrainConfig{.rate = 1, .warmup = 4, .schedule = Schedule::inverse_sqrt}.rate_at(16, 20) == 0.5);
  CHECK(TrainConfig{.rate = 1, .warmup = 0, .schedule = Schedule::constant}.rate_at(9, 9) == 1);
}

TEST_CASE("the default schedule fits a short run, and what is given is obeyed") {
  const TrainConfig fitted;
  CHECK(fitted.rate_at(125, 500) == 1.25e-3);
  CHECK(fitted.rate_at(250, 500) == 2.5e-3);
  CHECK(fitted.rate_at(500, 500) < 1e-5);
  CHECK(fitted.rate_at(1, 1) > 0);
  for (const Index step : {1, 999, 1000, 1001, 2000}) {
    for (const Index total : {2000, 6570}) {
      CHECK(fitted.rate_at(step, total) == TrainConfig{.rate = 5e-3, .warmup = 1000}.rate_at(step, total));
    }
  }
  CHECK(TrainConfig{.warmup_limit = 50}.warmup_for(6570) == 50);
  CHECK(TrainConfig{.rate = 1}.rate_at(250, 500) == 1);
  CHECK(TrainConfig{.warmup = 4}.rate_at(4, 500) == 5e-3);
  CHECK(TrainConfig{.rate = 1, .warmup = 1000}.rate_at(450, 450) == 0.45);
  CHECK_ERROR(TrainConfig{.rate = -0.5}.check(), "setting rate is -0.5");
}

TEST_CASE("an epoch uses each example once, in batches near the token count") {
  const auto corpus = reversals(500);
  for (const TrainConfig& config :
       {TrainConfig{.batch_tokens = 100}, TrainConfig{.batch_tokens = 100, .sort_batches = false},
        TrainConfig{.batch_tokens = 30, .accumulate = 4}, TrainConfig{.batch_tokens = 1}}) {
    detail::Batcher batcher(corpus, config);
    std::vector<std::vector<Index>> epochs(2);
    for (Index step = 0; step < 2 * batcher.steps_per_epoch(); ++step) {
      const detail::Chosen batch = batcher.at(step);
      CHECK_FALSE(batch.empty());
      CHECK(detail::total_weight(corpus, batch, &detail::ExampleSource::target_tokens) <=
            (config.batch_tokens + 8) * config.accumulate);
      for (const detail::Chosen shard : detail::split_into_shards(corpus, batch, brief)) {
        for (const Index i : shard) epochs[step / batcher.steps_per_epoch()].push_back(i);
      }
    }
    CHECK(epochs[0] != epochs[1]);
    for (auto& seen : epochs) {
      std::ranges::sort(seen);
      CHECK(seen.size() == 500);
      CHECK((std::ranges::adjacent_find(seen) == seen.end()));
    }
  }
}

TEST_CASE("a seed gives the same bits on any number of threads, and another seed does not") {
  const auto alone = support::on_threads(1, [] { return weights_after(brief); });
  CHECK(distance(support::on_threads(2, [] { return weights_after(brief); }), alone) == 0);
  CHECK(distance(support::on_threads(5, [] { return weights_after(brief); }), alone) == 0);
  TrainConfig other = brief;
  other.seed = 2;
  CHECK(weights_after(other) != alone);
}

TEST_CASE("shards and accumulation change an update by rounding only") {
  // A large epsilon, as Adam would blow up the rounding in gradients that are zero, such as those of the keys' bias.
  const TrainConfig whole{
      .steps = 3, .rate = 0.05, .warmup = 0, .batch_tokens = 10'000, .epsilon = 0.1, .shard_tokens = 10'000};
  TrainConfig pieces = whole;
  pieces.batch_tokens = 50;
  pieces.accumulate = 100;
  pieces.shard_tokens = 30;
  pieces.parallel_shards = 3;
  CHECK(distance(weights_after(pieces), weights_after(whole)) < 1e-6);
  CHECK(distance(weights_after(whole), all_weights(Man<>(small_config(), Rng(1)))) > 1e-3);
}

TEST_CASE("a run ends with its last, its best or its averaged weights") {
  const auto corpus = reversals(60);
  const std::vector<Example> unlike{{{3}, Tokens(30, 0)}};  // its loss rises with training
  for (const Keep keep : {Keep::last, Keep::best, Keep::average, TrainConfig().keep}) {
    Man<> model(small_config(), Rng(1));
    std::vector<Tensor<Cpu<float>>> snapshots;
    std::vector<double> losses;
    Trainer(model, corpus, {.steps = 11, .warmup = 0, .keep = keep, .average_last = 2, .save_every = 3}, unlike)
        .run([&](const StepReport& report) {
          if (!report.checkpoint) return;
          snapshots.push_back(model.parameters().front().value().clone());
          losses.push_back(*report.validation_loss);
        });
    REQUIRE(snapshots.size() == 4);
    const auto best = std::ranges::min_element(losses) - losses.begin();
    REQUIRE(best != 3);
    const std::array<Tensor<>, 4> expected{snapshots[3], snapshots[best], (snapshots[2] + snapshots[3]) / 2,
                                           snapshots[best]};
    CHECK(distance(model.parameters().front().value(), expected.at(static_cast<int>(keep))) < 1e-7);
  }
}

TEST_CASE("a model learns to reverse sequences that it has not seen") {
  Man<> model({.layers = 1, .dim = 32, .heads = 2, .ffn_dim = 32, .vocabulary = 17, .dropout = 0}, Rng(1));
  const auto corpus = reversals(4000, 5);
  Trainer(model, corpus, {.steps = 400, .rate = 1e-2, .warmup = 40, .batch_tokens = 200, .sort_batches = false}).run();
  const auto unseen = reversals(100, 5, 2);
  const auto found = generate(model, support::sources_of(unseen));
  int right = 0;
  for (std::size_t i = 0; i < unseen.size(); ++i) right += found[i].tokens == unseen[i].target ? 1 : 0;
  CHECK(right >= 90);
  CHECK(evaluate(model, unseen) < 0.3);
}

TEST_CASE("consistency brings the predictions of two dropout passes together") {
  const auto corpus = reversals(60);
  const auto divergence_after = [&](double consistency) {
    Man<> model(small_config(), Rng(1));
    Trainer(model, corpus, {.steps = 30, .warmup = 2, .batch_tokens = 100, .consistency = consistency}).run();
    const auto loss = [&](double weight) {
      return model.loss({.dropout = Rng(2)}, PairBatch(corpus), {.consistency = weight}).total.item();
    };
    return loss(2) - loss(1);
  };
  const double trained = divergence_after(20);
  CHECK(trained > 0);
  CHECK(trained < 0.7 * divergence_after(0));
}

TEST_CASE("an augmentation changes copies, with a stream for each example and step") {
  Man<> model(small_config(), Rng(1));
  const auto corpus = reversals(10);
  Trainer trainer(model, corpus, {.steps = 2});
  std::set<std::uint64_t> streams;
  trainer.set_augmentation([&](Example& example, const Rng& rng) {
    streams.insert(rng.bits());
    CHECK(example.target == corpus.at(example.place).target);
    example.target = {3, 4};
  });
  trainer.run([](const StepReport& report) { CHECK(report.tokens == 30); });
  CHECK(streams.size() == 20);
}

TEST_CASE("a trainer keeps its own examples") {
  const auto weights = [](const auto& train) {
    Man<> model(small_config(), Rng(1));
    train(model);
    return all_weights(model);
  };
  const auto from_temporaries = weights([](Man<>& model) {
    Trainer trainer(model, reversals(20), brief, reversals(5));
    trainer.run();
  });
  const auto from_cleared = weights([](Man<>& model) {
    auto corpus = reversals(20);
    auto validation = reversals(5);
    Trainer trainer(model, corpus, brief, validation);
    std::ranges::fill(corpus, Example{{3}, {4}});
    std::ranges::fill(validation, Example{{3}, {-1}});
    trainer.run();
  });
  CHECK(distance(from_temporaries, weights_after(brief, 20)) == 0);
  CHECK(distance(from_cleared, from_temporaries) == 0);
}

TEST_CASE("a trainer notices that its model is gone") {
  std::optional<Man<>> model(std::in_place, small_config(), Rng(1));
  Trainer trainer(*model, reversals(10), brief);
  trainer.step();
  std::optional<Man<>> other;
  SUBCASE("destroyed") { model.reset(); }
  SUBCASE("moved") { other.emplace(std::move(*model)); }
  SUBCASE("replaced") { *model = Man<>(small_config(), Rng(2)); }
  CHECK_ERROR(trainer.step(), "its model has been moved, replaced or destroyed");
}

TEST_CASE("a run that cannot work says why") {
  Man<> model(small_config(), Rng(1));
  const auto corpus = reversals(10);
  CHECK_ERROR(Trainer(model, {}), "no training examples");
  CHECK_ERROR(Trainer(model, corpus, {.batch_tokens = 0}), "setting batch_tokens is 0");
  CHECK_ERROR(Trainer(model, corpus, {.keep = Keep::best}), "needs validation data");
  model.parameters().back().assign(std::nan(""));
  CHECK_ERROR(Trainer(model, corpus).run(), "training diverged");
}

TEST_CASE("a steady step allocates nothing") {
  if (!detail::Pool::enabled) {
    std::cout << "SKIPPED: AddressSanitizer turns the pool off\n";
    return;
  }
  support::on_threads(1, [] {
    Man<> model(small_config(), Rng(1));
    const auto corpus = reversals(4000);
    Trainer trainer(model, corpus, {.batch_tokens = 200, .save_every = 1000, .shard_tokens = 100});
    for (int step = 0; step < 80; ++step) trainer.step();
    REQUIRE(trainer.steps_per_epoch() > 90);
    const long before = allocations;
    for (int step = 0; step < 10; ++step) trainer.step();
    const long after = allocations;
    CHECK(before > 0);
    CHECK(after == before);
  });
}

TEST_CASE("a backend with sealed memory trains and decodes as the CPU does") {
  const auto corpus = reversals(12);
  const auto run = [&]<class B>(B /*backend*/) {
    Man<B> model(small_config(), Rng(1));
    Trainer(model, corpus, {.steps = 2, .keep = Keep::average, .save_every = 1, .shard_tokens = 40}, corpus).run();
    return std::pair(all_weights(model), generate(model, support::sources_of(corpus), {.max_length = 4}).front().score);
  };
  CHECK((run(support::Sealed()) == run(Cpu<float>())));
}
