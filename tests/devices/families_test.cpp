// Mask-Predict with CCAN and trees, and a language model's samples, on the emulator and on the CPU.
#include <maskattn/cuda.hpp>
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"

using namespace maskattn;

namespace {

/// The losses of two steps, and then the outputs with their scores.
template <class Model>
std::vector<double> train_and_generate(const SearchOptions& options, const Tokens& prefix) {
  const std::vector<Example> corpus{{{3, 4, 5}, {5, 4}, {{1, -1}, {0, 1, 1}}}, {{6}, {7, 8, 3}, {{-1}, {0}}}};
  Model model({.layers = 1,
               .dim = 8,
               .heads = 2,
               .ffn_dim = 8,
               .vocabulary = 9,
               .max_positions = 9,
               .reach = 2,
               .ccan_window = 1},
              Rng(1));
  std::vector<double> all;
  Trainer(model, corpus, {.steps = 2, .warmup = 0, .epsilon = 0.1}).run([&](const StepReport& step) {
    all.push_back(step.loss);
  });
  std::vector<Request> requests;
  requests.reserve(corpus.size());
  for (const Example& example : corpus)
    requests.push_back({.source = example.source, .prefix = prefix, .tree = example.tree});
  for (const auto& list : generate_n_best(model, requests, options)) {
    all.insert(all.end(), list.back().tokens.begin(), list.back().tokens.end());
    all.push_back(list.back().score);
  }
  if constexpr (Model::objective != Objective::lm) all.push_back(locality_entropy(model, corpus));
  return all;
}

template <Backend B>
using Masked = Cmlm<Stack<TreeDMAN>, Stack<DMAN, CCAN, FFN>, B>;

template <Backend B>
using Continuing = LanguageModel<Stack<DMAN, FFN>, B>;

}  // namespace

TEST_CASE("a masked model with trees and CCAN trains and decodes as on the CPU") {
  const SearchOptions options{.max_length = 5, .n_best = 2, .passes = 2, .length_beam = 2};
  CHECK(support::distance(train_and_generate<Masked<Cuda<float>>>(options, {}),
                          train_and_generate<Masked<Cpu<float>>>(options, {})) < 1e-5);
}

TEST_CASE("a language model trains and samples as on the CPU") {
  const SearchOptions options{.max_length = 5, .n_best = 2, .sample = true, .top_p = 0.9};
  CHECK(support::distance(train_and_generate<Continuing<Cuda<float>>>(options, {4}),
                          train_and_generate<Continuing<Cpu<float>>>(options, {4})) < 1e-5);
}
