// Stopping and resuming a hand-written loop.
#include <maskattn/backend/cpu/cpu.hpp>

#include "support/damage.hpp"
#include "support/numbers.hpp"
#include "support/resumable.hpp"

using namespace maskattn;
using support::read_file;
using support::take_steps;
using support::TwoLayers;

namespace {

template <class Optimizer>
void check_every_stop(const auto& options) {
  const support::TempDir dir;
  support::run_with_stop<Cpu<float>, Optimizer>(options, 9, dir / "whole");
  for (Index stop = 0; stop < 9; ++stop) {
    support::run_with_stop<Cpu<float>, Optimizer>(options, stop, dir / "resumed");
    CHECK_MESSAGE(read_file(dir / "resumed") == read_file(dir / "whole"), "stopped at ", stop);
  }
}

/// A run and its checkpoint after five steps.
struct StoppedRun {
  support::TempDir dir;
  std::filesystem::path path = dir / "run.safetensors";
  TwoLayers<> model{Rng(1)};
  AdamW<> adam{model.parameters()};

  StoppedRun() {
    take_steps(model, adam, 0, 5);
    save_checkpoint(model, adam, path, {.step = 5});
  }

  /// All that these hold.
  std::string bytes_of(const auto& module, const auto& optimizer) const {
    save_checkpoint(module, optimizer, dir / "probe", {});
    return read_file(dir / "probe");
  }

  void check_refused(const auto& module, auto optimizer, const std::string& message) const {
    const std::string before = bytes_of(module, optimizer);
    CHECK_ERROR(load_checkpoint(module, optimizer, path), message);
    CHECK(bytes_of(module, optimizer) == before);
  }
};

}  // namespace

TEST_CASE("a loop that is stopped at any step and resumed ends with the same bits") {
  check_every_stop<AdamW<>>(AdamWOptions{.weight_decay = 0.1, .clip_norm = 1});
  check_every_stop<SGD<>>(SGDOptions{.momentum = 0.9});
  check_every_stop<SGD<>>(SGDOptions{});
}

TEST_CASE("a checkpoint holds the user's own values, and its weights load alone") {
  StoppedRun run;
  const LoopState saved{.step = 5,
                        .numbers = {{"best", support::infinity}, {"a.b", -0.1}},
                        .texts = {{"best", std::string("\xff\0x", 3)}, {"", ""}}};
  save_checkpoint(run.model.parameters(), run.adam, run.path, saved);
  const LoopState loaded = load_checkpoint(run.model, run.adam, run.path);
  CHECK(loaded.step == 5);
  CHECK(loaded.numbers == saved.numbers);
  CHECK(loaded.texts == saved.texts);

  const TwoLayers<> copy(uninitialized);
  load(copy, run.path);
  save(copy, run.dir / "copy");
  save(run.model, run.dir / "original");
  CHECK(read_file(run.dir / "copy") == read_file(run.dir / "original"));
  CHECK_ERROR(load(copy.parameters("hidden"), run.path), "'weights.output.bias' has no place");
  CHECK_ERROR(load_checkpoint(run.model, run.adam, run.dir / "copy"), "save_checkpoint did not write this file");
}

TEST_CASE("a checkpoint that does not fit changes nothing") {
  const StoppedRun run;
  const TwoLayers<> other(Rng(2));
  const TwoLayers<> wider(Rng(2), 6);
  const Parameters<> part = other.parameters("hidden");
  Parameters<> more = other.parameters();
  more.emplace_back("extra", Tensor<>::zeros({1}));
  run.check_refused(wider, AdamW(wider.parameters()), "'weights.hidden.weight' has shape");
  run.check_refused(part, AdamW(part), "the checkpoint of another model");
  run.check_refused(more, AdamW(more), "has no tensor 'weights.extra'");
  run.check_refused(other, SGD(other.parameters()), "the state of AdamW, but the optimiser is SGD without momentum");
  run.check_refused(other, AdamW(part), "'output.bias' was learning when this was saved, but now is left out");
  freeze(part);
  run.check_refused(other, AdamW(other.parameters()),
                    "'hidden.bias' was learning when this was saved, but now is frozen");

  AdamW stranger(run.model.parameters());
  CHECK_ERROR(load_checkpoint(other, stranger, run.path), "'hidden.weight' that is not one of this module's");
  CHECK_ERROR(save_checkpoint(other, stranger, run.path, {}), "'hidden.weight' that is not one of this module's");
}

TEST_CASE("a checkpoint that is damaged in any tensor changes nothing") {
  const StoppedRun run;
  const TwoLayers<> other(Rng(2));
  const std::string intact = read_file(run.path);
  const auto data_bytes = static_cast<std::size_t>(3 * 4 * count_weights(other.parameters()) + 4 * 8);
  for (std::size_t from_end = 1; from_end <= data_bytes; from_end += 4) {
    support::write_file(run.path, intact);
    support::flip_bit(run.path, from_end);
    run.check_refused(other, AdamW(other.parameters()), "is damaged");
  }
  support::write_file(run.path, intact.substr(0, intact.size() - 1));
  run.check_refused(other, AdamW(other.parameters()), "cut short");
}

TEST_CASE("a checkpoint that cannot be saved leaves the last one") {
  const StoppedRun run;
  const std::string before = read_file(run.path);
  CHECK_ERROR(save_checkpoint(run.model, run.adam, run.path, {.step = -1}), "the step is -1");
  run.model.parameters().back().assign(support::infinity);
  CHECK_ERROR(save_checkpoint(run.model, run.adam, run.path, {.step = 6}), "is not finite");
  CHECK(read_file(run.path) == before);
}

TEST_CASE_TEMPLATE("a checkpoint remembers the steps that were not finite", Optimizer, SGD<>, AdamW<>) {
  const support::TempDir dir;
  const Parameters<> weights{Parameter<>("w", Tensor<>::zeros({1}))};
  Tape tape;
  Gradients<> spoiled;
  tape.backward(sum(Context<>{.tape = &tape, .gradients = &spoiled}(weights[0]) * support::infinity));
  Optimizer first(weights);
  for (int step = 0; step < 9; ++step) first.step(spoiled, 1);
  save_checkpoint(weights, first, dir / "run", {.step = 9});
  Optimizer second(weights);
  load_checkpoint(weights, second, dir / "run");
  CHECK_ERROR(second.step(spoiled, 1), "not finite in 10 recent steps");
}
