// Training on several ranks, which are threads here. tests/cli has the same under mpirun.
#include "support/ranks.hpp"

#include <maskattn/maskattn.hpp>

#include "support/models.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::ThreadRanks;

namespace {

// A large epsilon, as Adam would blow up the rounding in gradients that are zero.
constexpr TrainConfig for_ranks{.steps = 4,
                                .rate = 0.05,
                                .warmup = 0,
                                .batch_tokens = 60,
                                .epsilon = 0.1,
                                .weight_decay = 0.1,
                                .shard_tokens = 16,
                                .parallel_shards = 2,
                                .bucket_size = 700};

/// Its weights, and then what its steps reported.
template <class Model>
std::vector<double> outcome(Ranks* ranks, const TrainConfig& config) {
  Model model(support::small_config(), Rng(1));
  const auto corpus = support::reversals(40);
  std::vector<double> reports;
  Trainer trainer(model, corpus, config, corpus, ranks);
  if (config.consistency > 0)
    trainer.set_augmentation([](Example& example, const Rng& rng) { rng.shuffle(example.source); });
  trainer.run([&](const StepReport& step) {
    reports.insert(reports.end(), {static_cast<double>(step.tokens), step.loss, step.validation_loss.value_or(0)});
    step.step == 2 ? freeze(model.parameters("encoder")) : unfreeze(model.parameters());
  });
  std::vector<double> all = support::all_weights(model);
  all.insert(all.end(), reports.begin(), reports.end());
  return all;
}

/// A line through 0 with a weight for each of three tokens. An example uses only the one that its source begins with.
struct Slopes {
  using backend_type = Cpu<float>;
  Parameters<> all{
      {"a", Tensor<>::full({1, 1}, 1)}, {"b", Tensor<>::full({1, 1}, 1)}, {"c", Tensor<>::full({1, 1}, 1)}};
  std::function<void()> on_first_adjoint = [] {};
  std::function<double()> extra_loss = [] { return 0; };

  const Parameters<>& parameters() const { return all; }

  Loss<> loss(const Context<>& context, const PairBatch& batch, const LossOptions& /*options*/ = {}) const {
    Var<> total =
        detail::Recorder(context(all[0])).result("extra", Tensor<>::full({}, extra_loss()), [this](const Tensor<>&) {
          on_first_adjoint();
        });
    const Sequences& sources = batch.source.sequences();
    for (Index i = 0; i < sources.count(); ++i) total += sum(context(all[batch.source.tokens()[sources.offset(i)]]));
    return {total, {}};
  }
};

}  // namespace

TEST_CASE_TEMPLATE("any number of ranks train as one process does", Model, support::Man<>,
                   Cmlm<Stack<DMAN, FFN>, Stack<DMAN, Cross, FFN>>) {
  TrainConfig few = for_ranks;  // which leaves some ranks without an example
  few.batch_tokens = 8;
  TrainConfig twice = for_ranks;  // in which each parameter is used by two passes
  twice.consistency = 2;
  for (const auto& each : {std::pair(2, for_ranks), std::pair(3, twice), std::pair(4, few)}) {
    const auto all = ThreadRanks::run(each.first, [&](Ranks& ranks) { return outcome<Model>(&ranks, each.second); });
    CHECK(support::distance(all.front(), outcome<Model>(nullptr, each.second)) < 1e-5);
    CHECK(support::distance(all.front(), all.back()) == 0);
  }
}

TEST_CASE("a parameter that one rank reaches is updated on all, and one that none reaches on none") {
  const std::vector<Example> corpus{{{0}, {1}}, {{1}, {1}}};
  const auto train = [&](Ranks* ranks) {
    Slopes model;
    Trainer(model, corpus, for_ranks, {}, ranks).run();
    return support::all_weights(model);
  };
  const std::vector<double> alone = train(nullptr);
  CHECK(alone[1] < 1);
  CHECK(alone[2] == 1);
  for (const auto& each : ThreadRanks::run(2, [&](Ranks& ranks) { return train(&ranks); })) {
    CHECK(support::distance(each, alone) < 1e-6);
  }
}

TEST_CASE("a bucket is sent while the backward pass goes on") {
  struct Counting : support::MirrorRanks {
    int sent = 0;
    void start_sum(std::span<float> /*values*/) override { ++sent; }
  } ranks;
  Slopes model;
  int sent_before_the_end = -1;
  model.on_first_adjoint = [&] { sent_before_the_end = ranks.sent; };
  std::vector<Example> corpus(40, {{1}, {1}});
  corpus.resize(80, {{2}, {1}});
  Trainer(model, corpus, {.bucket_size = 1}, {}, &ranks).step();
  CHECK(sent_before_the_end == 2);
  CHECK(ranks.sent == 3);
}

TEST_CASE("ranks that differ say so before they train") {
  const auto corpus = support::reversals(10);
  const auto train = [&](bool other_weights) {
    return ThreadRanks::run(2, [&](Ranks& ranks) {
      const int rank = ranks.place().rank;
      support::Man<> model(support::small_config(), Rng(other_weights ? rank : 0));
      return Trainer(model, corpus, {.seed = other_weights ? 0 : rank}, {}, &ranks).step().step;
    });
  };
  CHECK_ERROR(train(true), "rank 1 has other weights than rank 0");
  CHECK_ERROR(train(false), "seed=1, ");
}

TEST_CASE("a loss that is not finite skips the update, and ends the run if that keeps happening") {
  const std::vector<Example> corpus{{{0}, {1}}};
  Slopes model;
  int calls = 0;
  model.extra_loss = [&] { return ++calls % 2 == 0 ? support::infinity : 0; };  // whose gradient is finite
  Trainer trainer(model, corpus, {.steps = 100, .rate = 0.1, .warmup = 0});
  CHECK_FALSE(trainer.step().skipped());
  const std::vector<double> before = support::all_weights(model);
  CHECK(trainer.step().skipped());
  CHECK(support::distance(support::all_weights(model), before) == 0);
  CHECK_ERROR(trainer.run(), "not finite in 10 recent steps, up to step 20. Lower the rate");

  model.extra_loss = [] { return std::nan(""); };
  CHECK_ERROR(Trainer(model, corpus, {.steps = 3}).run(), "not finite in 3 recent steps");
}

TEST_CASE("a trainer notices that its ranks are gone") {
  Slopes model;
  std::optional<support::MirrorRanks> ranks(std::in_place);
  Trainer trainer(model, std::vector<Example>{{{0}, {3}}, {{1}, {3}}}, {}, {}, &*ranks);
  trainer.step();
  ranks.reset();
  CHECK_ERROR(trainer.step(), "its ranks have been destroyed");
}
