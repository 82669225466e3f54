// Lesson 5: write, check and time a mask of your own. It is its parameters and one formula, with no backward pass.
#include <chrono>
#include <iostream>
#include <maskattn/maskattn.hpp>

using namespace maskattn;

/// Each head favours the keys that lie a learned number of positions back.
template <Backend B>
struct Lag {
  Parameter<B> lag;
  explicit Lag(MaskSetup<B> setup) : lag(setup.parameter("lag", {setup.heads}, init::constant(0.5))) {}
  auto operator()(const MaskInput<B>& in) const { return exp(-abs(pos::offset - per_head(in(lag)))); }
};

/// Row t of the target is row t - delay of the input. Nothing but the mask tells this model about positions.
double learned_lag(Index delay) {
  constexpr Index length = 100;
  const ModelConfig config{.layers = 1, .dim = 8, .heads = 1, .positions = Positions::none, .dropout = 0};
  const Encoder<Stack<MaskAttention<Lag>>, Cpu<double>> model(config, Rng(1));
  AdamW adam(model.parameters());
  for (int step = 0; step < 300; ++step) {
    const auto noise = Tensor<Cpu<double>>::normal({delay + length, config.dim}, Rng(step));
    Tape tape;
    Gradients<Cpu<double>> gradients;
    const Var y = model({.tape = &tape, .gradients = &gradients}, noise.slice(0, delay, length));
    tape.backward(mean(square(y - noise.slice(0, 0, length))));
    adam.step(gradients, 0.03);
  }
  return model.parameters("encoder.layers.0.0.mask.lag").front().value().item();
}

/// The best of a few forward and backward passes over 2,048 tokens, in milliseconds.
double time_of(const auto& mask_with) {
  const auto x = Tensor<>::normal({2048, 128}, Rng(1));
  std::chrono::duration<double, std::milli> best = std::chrono::hours(1);
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    Tape tape;
    const Var q = tape.variable(x);
    tape.backward(sum(attention(q, q, q, mask_with(tape.variable(Tensor<>::full({2}, 3))), {.heads = 2})));
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

int main() {
  // Gradients, skipped tiles, leaks from the future and cached decoding: the usual ways for a mask to go wrong.
  const MaskReport report = check_mask<Lag>();
  const double lag = learned_lag(3);
  std::cout << report << "\n\nFor a delay of 3, the learned lag is " << lag << "\n\n";

  // A comparison lets the kernel skip whole tiles. To time a mask at all sizes, add it to bench/masks.cpp.
  const auto formula = [](const Var<>& by_head) { return exp(-abs(pos::offset - per_head(by_head))); };
  std::cout << "No mask:           " << time_of([](const Var<>&) { return mask::full; }) << " ms\n";
  std::cout << "Lag:               " << time_of(formula) << " ms\n";
  std::cout << "Lag within a band: " << time_of([&](const Var<>& u) { return mask::band(32) * formula(u); }) << " ms\n";
  return report && std::abs(lag - 3) < 0.25 ? 0 : 1;
}
