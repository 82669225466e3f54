// A learned mask of your own: its parameters and one formula. It is checked, and then learns where to look.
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

int main() {
  const MaskReport report = check_mask<Lag>();
  std::cout << report << '\n';

  // Row t of the target is row t - 3 of the input. Nothing but the mask tells this model about positions.
  constexpr Index length = 100;
  constexpr Index delay = 3;
  const ModelConfig config{.layers = 1, .dim = 8, .heads = 1, .positions = Positions::none, .dropout = 0};
  const Encoder<Stack<MaskAttention<Lag>>, Cpu<double>> model(config, Rng(1));
  AdamW adam(model.parameters());
  for (int step = 0; step < 300; ++step) {
    const auto noise = Tensor<Cpu<double>>::normal({delay + length, config.dim}, Rng(step));
    Tape tape;
    Gradients<Cpu<double>> gradients;
    const Var y = model({&tape, &gradients}, noise.slice(0, delay, length));
    tape.backward(mean(square(y - noise.slice(0, 0, length))));
    adam.step(gradients, 0.03);
  }

  const auto learned =
      std::ranges::find(model.parameters(), "encoder.layers.0.0.mask.lag", &Parameter<Cpu<double>>::name);
  const double lag = learned->value().item();
  std::cout << "the learned lag is " << lag << '\n';
  return report && std::abs(lag - delay) < 0.25 ? 0 : 1;
}
