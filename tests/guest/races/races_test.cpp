// Threads that share one model, from its first use on, do not race, and get what each would get alone.
#include <future>
#include <latch>
#include <maskattn/maskattn.hpp>
#include <vector>

#include "support/numbers.hpp"
#include "support/small_model.hpp"

using namespace maskattn;
using support::distance;

namespace {

using Model = Seq2Seq<Stack<SAN, FFN>, Stack<DMAN, Cross, FFN>>;
using Numbers = std::vector<double>;

/// No weight of it has been packed yet.
Model fresh_model() {
  ModelConfig config = support::small_config();
  config.layers = 1;
  config.dim = 16;  // the least that is multiplied in a lower precision
  return {config, Rng(1)};
}

/// `work(i)` for i below `count`, each on a thread of its own. They start together.
std::vector<Numbers> at_once(int count, const std::function<Numbers(int)>& work) {
  std::latch start(count);
  std::vector<std::future<Numbers>> running(count);
  for (int i = 0; i < count; ++i) {
    running[i] = std::async(std::launch::async, [&, i] {
      start.arrive_and_wait();
      return work(i);
    });
  }
  std::vector<Numbers> results(count);
  for (int i = 0; i < count; ++i) results[i] = running[i].get();
  return results;
}

void check_sharing(const std::function<Numbers(const Model&, int)>& work) {
  const Model shared = fresh_model();
  const std::vector<Numbers> results = at_once(3, [&](int i) { return work(shared, i); });
  for (int i = 0; i < 3; ++i) {
    CHECK(!results[i].empty());
    CHECK(distance(results[i], work(fresh_model(), i)) == 0);
  }
}

std::vector<Example> examples_of(int thread) { return support::reversals(2, 4, thread); }

Numbers scored(const Model& model, int thread) { return {model.loss({}, PairBatch(examples_of(thread))).total.item()}; }

Numbers generated(const Model& model, int thread) {
  Numbers all;
  for (const Hypothesis& best :
       generate(model, support::sources_of(examples_of(thread)), {.beam = 2, .max_length = 3})) {
    all.insert(all.end(), best.tokens.begin(), best.tokens.end());
    all.push_back(best.score);
  }
  return all;
}

Numbers differentiated(const Model& model, int thread) {
  Tape tape;
  Gradients<> gradients;
  tape.backward(model.loss({&tape, &gradients, Rng(thread)}, PairBatch(examples_of(thread))).total);
  Numbers all;
  for (const Parameter<>& parameter : model.parameters()) {
    for (const float x : gradients[parameter].to_vector()) all.push_back(x);
  }
  return all;
}

}  // namespace

TEST_CASE("threads run one model") { check_sharing(scored); }

TEST_CASE("threads generate from one model") { check_sharing(generated); }

TEST_CASE("threads generate from one model, each in another precision") {
  check_sharing([](const Model& model, int i) {
    const CpuScope scope({std::array{Precision::fp32, Precision::bf16, Precision::int8}[i]});
    return generated(model, i);
  });
}

TEST_CASE("threads generate from one model in int8") {
  check_sharing([](const Model& model, int i) {
    const CpuScope scope({Precision::int8});
    return generated(model, i);
  });
}

TEST_CASE("threads take gradients of one model, each in a context of its own") { check_sharing(differentiated); }

TEST_CASE("threads do different things with one model") {
  check_sharing([](const Model& model, int i) { return std::array{scored, generated, differentiated}[i](model, i); });
}

TEST_CASE("the trainer's shards share its model") {
  Model model = fresh_model();
  const std::vector<Example> corpus = support::reversals(6, 4);
  Trainer trainer(model, corpus, {.steps = 2, .shard_tokens = 8});
  trainer.run([](const StepReport& report) { CHECK(report.gradient_norm < support::infinity); });
}

// Shows that the sanitizer sees into the kernels. It is run on its own, and must be reported.
TEST_CASE("planted: threads write to one tensor" * doctest::skip()) {
  auto tensor = Tensor<>::zeros({64});
  at_once(2, [&](int i) { return support::numbers(tensor.assign(i)); });
}
