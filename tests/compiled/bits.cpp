// Trains and decodes with standard masks and one of its own, and prints a hash of the bits of each result.
#include <bit>
#include <cmath>
#include <iostream>
#include <maskattn/maskattn.hpp>

#include "../support/small_model.hpp"

using namespace maskattn;

namespace {

template <Backend B>
struct Decay {
  Parameter<B> slope;
  explicit Decay(MaskSetup<B> setup) : slope(setup.parameter("slope", {setup.heads}, init::constant(0.5))) {}
  auto operator()(const MaskInput<B>& in) const { return exp(-per_head(in(slope)) * abs(pos::offset)); }
};

void print(const char* name, const std::vector<double>& numbers) {
  Rng hash;
  for (const double x : numbers) {
    if (!std::isfinite(x)) throw Error(std::string(name) + " is not finite");
    hash = hash.fold(std::bit_cast<std::uint64_t>(x));
  }
  std::cout << name << ' ' << numbers.size() << ' ' << hash.bits() << '\n';
}

}  // namespace

int main() {
  std::cout << build_info().components << '\n';
  ModelConfig config = support::small_config();
  config.dim = config.ffn_dim = 40;  // wide enough for bf16 and int8
  config.activation = Activation::gelu;
  Seq2Seq<Stack<DMAN, SAN, FFN>, Stack<MaskAttention<Decay>, Cross, FFN>> model(config, Rng(1));
  const std::vector<Example> corpus = support::reversals(24, 80);
  Trainer(model, corpus, {.steps = 6, .warmup = 2, .batch_tokens = 512, .consistency = 1, .weight_decay = 0.1}).run();
  print("weights", support::all_weights(model));

  const std::vector<Tokens> sources = support::sources_of(support::reversals(4));
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::int8}) {
    const CpuScope scope({.precision = precision});
    std::vector<double> scores{evaluate(model, corpus)};
    for (const Hypothesis& output : generate(model, sources, {.beam = 3})) scores.push_back(output.score);
    print("scores", scores);
  }
}
