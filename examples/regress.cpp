// One number for each sequence, trained on every core with checkpoints: how fast does a noisy oscillation die away?
#include <filesystem>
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
  const Oscillations data(3200, Rng(1).fold("training"));
  Batches batches(data.sequences, {.sequences = 32}, Rng(1));
  const LearningRate rate{.peak = 0.005, .schedule = Schedule::linear, .steps = batches.steps_in(6)};

  const Regressor model(Rng(1));
  AdamW adam(model.parameters());
  ShardedStep on_every_core;

  // Stop the program at any time and start it again: it ends with the same weights.
  const std::filesystem::path checkpoint = "regressor.checkpoint.safetensors";
  const Index first = std::filesystem::exists(checkpoint) ? load_checkpoint(model, adam, checkpoint).step : 0;
  for (Index step = first; step < rate.steps; ++step) {
    const Minibatch batch = batches.at(step);
    const Tensor<> readings = batch.per_row(data.readings);
    const Tensor<> damping = batch.per_sequence(data.damping);
    on_every_core(batch.sequences(), Rng(step), [&](const Context<>& context, const Shard& shard) {
      const Var y = model(context, shard.per_row(readings), shard.sequences());
      return squared_error(y, shard.per_sequence(damping)) / damping.size();
    });
    adam.step(on_every_core.gradients(), rate(step));
    if ((step + 1) % 100 == 0) save_checkpoint(model, adam, checkpoint, {.step = step + 1});
  }
  save(model, "regressor.safetensors");
  std::filesystem::remove(checkpoint);

  const Regressor loaded(uninitialized);
  load(loaded, "regressor.safetensors");
  const Oscillations unseen(100, Rng(1).fold("test"));
  const Var y = loaded({}, unseen.readings, unseen.sequences);
  const double error = std::sqrt(squared_error(y, unseen.damping).item() / 100);
  std::cout << "true  " << unseen.damping.slice(0, 0, 4) << "\nfound " << transpose(y).slice(1, 0, 4)
            << "\nroot mean square error " << error << '\n';
  return error < 0.05 ? 0 : 1;
}
