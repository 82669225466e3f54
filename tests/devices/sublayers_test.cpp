// The sublayers that the conformance suite's model lacks, on the emulator and on the CPU.
#include <maskattn/cuda.hpp>
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"
#include "support/own_sublayer.hpp"

using namespace maskattn;

namespace {

/// The output, and then every parameter's gradient.
template <Backend B>
std::vector<float> one_pass() {
  using Block = Stack<GaussianSAN<GaussianWindow::layer>, TreeDMAN, AdaptiveSpan, T5Bias>;
  const Encoder<Block, B> encoder({.layers = 1, .dim = 8, .heads = 2, .ffn_dim = 8, .reach = 4}, Rng(1));
  const std::vector trees{tree_distances(std::vector<Index>{2, 2, 3, -1, 3}),
                          tree_distances(std::vector<Index>{-1, 0, 1})};
  Tape tape;
  Gradients<B> gradients;
  const Var<B> y = encoder({&tape, &gradients, Rng(1)}, Tensor<B>::normal({8, 8}, Rng(2)),
                           {.sequences = {5, 3}, .distances = trees});
  tape.backward(mean(y * Tensor<B>::normal({8, 8}, Rng(3))));

  std::vector<float> all = y.value().to_vector();
  for (const Parameter<B>& w : encoder.parameters()) {
    for (const float g : gradients[w].to_vector()) all.push_back(g);
  }
  return all;
}

/// A causal pass with its gradients, and then the same rows as a stream.
template <Backend B>
std::vector<float> with_newer_forms() {
  const ModelConfig config{.layers = 1,
                           .dim = 8,
                           .heads = 4,
                           .positions = Positions::rotary,
                           .reach = 2,
                           .key_heads = 2,
                           .qk_norm = true,
                           .output_gate = true};
  const Encoder<Stack<FadingDMAN, ForgettingSAN, SublayerOf<support::NearAndFar>>, B> encoder(config, Rng(1));
  const auto x = Tensor<B>::normal({6, 8}, Rng(2));
  Tape tape;
  Gradients<B> gradients;
  const Var<B> y = encoder({&tape, &gradients}, x, {.causal = true});
  tape.backward(mean(y * x));

  std::vector<float> all = y.value().to_vector();
  const auto append = [&](const Tensor<B>& more) { std::ranges::copy(more.to_vector(), std::back_inserter(all)); };
  for (const Parameter<B>& w : encoder.parameters()) append(gradients[w]);
  Stream<B> stream({.max_length = 6});
  for (Index t = 0; t < 6; ++t) append(stream(encoder, Var<B>(x.slice(0, t, 1)), Flow<B>{.causal = true}).value());
  return all;
}

}  // namespace

TEST_CASE("the newer forms of attention agree with the CPU, in whole passes and in a stream") {
  CHECK(support::distance(with_newer_forms<Cuda<float>>(), with_newer_forms<Cpu<float>>()) < 1e-5);
}

TEST_CASE("an encoder with Gaussian, tree, span and T5 masks agrees with the CPU, forward and backward") {
  CHECK(support::distance(one_pass<Cuda<float>>(), one_pass<Cpu<float>>()) < 1e-5);
}
