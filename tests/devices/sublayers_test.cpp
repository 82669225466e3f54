// The sublayers that the conformance suite's model lacks, on the emulator and on the CPU.
#include <maskattn/cuda.hpp>
#include <maskattn/maskattn.hpp>

#include "support/numbers.hpp"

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

}  // namespace

TEST_CASE("an encoder with Gaussian, tree, span and T5 masks agrees with the CPU, forward and backward") {
  CHECK(support::distance(one_pass<Cuda<float>>(), one_pass<Cpu<float>>()) < 1e-5);
}
