// A classifier of texts, on the emulator and on the CPU.
#include <maskattn/cuda.hpp>
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"

using namespace maskattn;

namespace {

/// The losses of two steps, and then the logits of a pair.
template <Backend B>
std::vector<double> train_and_classify() {
  const HeadConfig head{.pooling = "first,root_mean", .dense_dim = 8, .unit_length = true, .labels = {"a", "b"}};
  TextEncoder<Stack<DMAN, FFN>, B> model({.layers = 1,
                                          .dim = 8,
                                          .heads = 2,
                                          .ffn_dim = 8,
                                          .vocabulary = 9,
                                          .token_types = 2,
                                          .norm_bias = false,
                                          .head = head},
                                         Rng(1));
  const std::vector corpus{labelled({1, 4, 5, 2}, 0), labelled({1, 6, 2}, 1)};
  std::vector<double> all;
  Trainer(model, corpus, {.steps = 2, .warmup = 0, .epsilon = 0.1}).run([&](const StepReport& step) {
    all.push_back(step.loss);
  });
  const auto logits = model.encode(std::vector<EncoderText>{{{1, 4, 2, 6, 2}, {0, 0, 0, 1, 1}}});
  all.insert(all.end(), logits.front().begin(), logits.front().end());
  return all;
}

}  // namespace

TEST_CASE("a text encoder trains and classifies as on the CPU") {
  CHECK(support::distance(train_and_classify<Cuda<float>>(), train_and_classify<Cpu<float>>()) < 1e-5);
}
