// A small hand-written loop, with dropout, a schedule and shuffled batches, on any backend.
#pragma once

#include <maskattn/layers/linear.hpp>
#include <maskattn/layers/module.hpp>
#include <maskattn/ops/dropout.hpp>
#include <maskattn/ops/losses.hpp>
#include <maskattn/storage.hpp>
#include <maskattn/train/batches.hpp>
#include <maskattn/train/schedule.hpp>

namespace support {

using namespace maskattn;

template <Backend B = Cpu<float>>
struct TwoLayers : Module<B> {
  explicit TwoLayers(const Setup<B>& source, Index width = 5)
      : Module<B>(source),
        hidden(this->part("hidden"), 3, width),
        output(this->part("output"), width, 1),
        noise(this->setup().dropout("noise", 0.3)) {}

  Linear<B> hidden;
  Linear<B> output;
  Dropout noise;
};

/// Takes the steps from `first` to just before `last`. The hidden layer is frozen in steps 1 and 2.
template <Backend B>
void take_steps(const TwoLayers<B>& model, auto& optimizer, Index first, Index last) {
  const Sequences data{3, 1, 4, 1, 5, 2, 2};
  const auto x = Tensor<B>::normal({18, 3}, Rng(1));
  const auto y = Tensor<B>::normal({18}, Rng(2));
  Batches batches(data, {.rows = 7}, Rng(3));
  const LearningRate rate{.peak = 0.02, .warmup = 2, .schedule = Schedule::cosine, .steps = 9};
  for (Index step = first; step < last; ++step) {
    if (step == 1) freeze(model.parameters("hidden"));
    if (step == 3) unfreeze(model.parameters());
    const Minibatch batch = batches.at(step);
    Tape tape;
    Gradients<B> gradients;
    const Context<B> context{.tape = &tape, .gradients = &gradients, .dropout = Rng(step)};
    const Var<B> h = dropout(model.hidden(context, batch.per_row(x)), context(model.noise), batch.sequences());
    tape.backward(squared_error(model.output(context, h), batch.per_row(y)));
    optimizer.step(gradients, rate(step));
  }
}

/// Trains for 9 steps, and saves to `path`. At `stop`, new objects take over from a checkpoint.
template <Backend B, class Optimizer>
void run_with_stop(const auto& options, Index stop, const std::filesystem::path& path) {
  const TwoLayers<B> before(Rng(1));
  Optimizer first(before.parameters(), options);
  take_steps(before, first, 0, stop);
  save_checkpoint(before, first, path, {.step = stop});
  if (stop == 9) return;

  const TwoLayers<B> after(uninitialized);
  Optimizer second(after.parameters(), options);
  if (const Index done = read_loop_state(path).step; done == 2 || done == 3) freeze(after.parameters("hidden"));
  take_steps(after, second, load_checkpoint(after, second, path).step, 9);
  save_checkpoint(after, second, path, {.step = 9});
}

}  // namespace support
