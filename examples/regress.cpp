// One number for each sequence, trained on every core and saved: how fast does a noisy oscillation die away?
#include <iostream>
#include <maskattn/layers.hpp>
#include <maskattn/storage.hpp>

using namespace maskattn;

struct Regressor : Module<> {
  using Module::Module;
  Linear<> input{part("input"), 2, 32};
  Encoder<Stack<DMAN, SAN, FFN>> encoder{part("encoder"),
                                         {.layers = 1, .dim = 32, .heads = 2, .ffn_dim = 64, .dropout = 0}};
  Linear<> output{part("output"), 32, 1};

  Var<> operator()(const Context<>& context, const Var<>& x, const Sequences& sequences) const {
    return output(context, mean_pool(encoder(context, input(context, x), {sequences}), sequences));
  }
};

/// 24 readings of two channels for each oscillation.
struct Oscillations {
  Sequences sequences;
  Tensor<> damping;
  Tensor<> readings;

  Oscillations(Index count, const Rng& rng)
      : sequences(Sequences::uniform(count, 24)),
        damping(Tensor<>::generate({count}, [&](Index i) { return rng.uniform(i); })),
        readings(Tensor<>::generate({count * 24, 2}, [&](Index i) {
          const double t = static_cast<double>(i % 48) / 2;
          return std::exp(-rng.uniform(i / 48) * t / 8) * std::sin(3 * t) + 0.02 * rng.fold("noise").normal(i);
        })) {}
};

int main() {
  const Regressor model(Rng(1));
  AdamW adam(model.parameters());
  ShardedStep on_every_core;
  for (int step = 0; step < 600; ++step) {
    const Oscillations batch(32, Rng(step));
    on_every_core(batch.sequences, Rng(step), [&](const Context<>& context, const Shard& shard) {
      const Var y = model(context, shard.per_row(batch.readings), shard.sequences());
      return squared_error(y, shard.per_sequence(batch.damping)) / 32;
    });
    adam.step(on_every_core.gradients(), 0.005 * (1 - step / 600.));
  }
  save(model, "regressor.safetensors");

  const Regressor loaded(uninitialized);
  load(loaded, "regressor.safetensors");
  const Oscillations unseen(100, Rng(1).fold("test"));
  const Var y = loaded({}, unseen.readings, unseen.sequences);
  const double error = std::sqrt(squared_error(y, unseen.damping).item() / 100);
  std::cout << "true  " << unseen.damping.slice(0, 0, 4) << "\nfound " << transpose(y).slice(1, 0, 4)
            << "\nroot mean square error " << error << '\n';
  return error < 0.05 ? 0 : 1;
}
