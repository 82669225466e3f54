// What one backend saves, the other loads. The GPU is the emulator's.
#include <maskattn/cuda.hpp>
#include <maskattn/translation.hpp>

#include "support/files.hpp"
#include "support/models.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::all_weights;
using support::distance;

namespace {

template <Backend B>
using Model = Seq2Seq<Stack<DMAN>, Stack<Cross, FFN>, B>;

/// Trains until `steps` are done, and returns the loss of each that it ran.
template <Backend B>
std::vector<double> train(const std::filesystem::path& out, Index steps) {
  TrainingRun run{.out = out, .resume = std::filesystem::exists(out)};
  run.training.sources = {"an owl", "a kite", "no owl", "no kite"};
  run.training.targets = {"eule", "milan", "keine", "kein"};
  run.recipe.model = {.layers = 1, .dim = 8, .heads = 2, .ffn_dim = 8, .vocabulary = 20, .reach = 2, .dropout = 0.1};
  run.recipe.training = {.steps = steps, .warmup = 1, .batch_tokens = 14};
  run.recipe.training.schedule = Schedule::constant;
  run.recipe.training.rate = 0.03;
  run.recipe.training.keep = Keep::last;
  run.recipe.search.beam = 2;
  run.recipe.search.max_length = 3;
  run.recipe.log_every = 1;

  std::vector<double> losses;
  run.on_step = [&](const Progress& progress) { losses.push_back(progress.loss); };
  train_translator<Model<B>>(run);
  return losses;
}

template <Backend From, Backend To>
void check_moves() {
  const support::TempDir dir;
  train<From>(dir / "moved", 3);

  const auto before = Translator<Model<From>>::load(dir / "moved");
  const auto after = Translator<Model<To>>::load(dir / "moved");
  CHECK(distance(all_weights(after.model), all_weights(before.model)) == 0);
  const std::vector<std::string> line{"no owl"};
  const Hypothesis expected = before.translate(line).front().hypothesis;
  const Hypothesis found = after.translate(line).front().hypothesis;
  CHECK((found.tokens == expected.tokens));
  CHECK(found.log_probability == doctest::Approx(expected.log_probability).epsilon(1e-4));

  // From the second step on, the losses depend on the optimiser's state too.
  std::filesystem::copy(dir / "moved", dir / "stayed");
  const std::vector<double> losses = train<To>(dir / "moved", 6);
  CHECK(losses.size() == 3);
  CHECK(distance(losses, train<From>(dir / "stayed", 6)) < 1e-4);
}

}  // namespace

TEST_CASE("a run on the CPU translates and resumes on the GPU") { check_moves<Cpu<float>, Cuda<float>>(); }
TEST_CASE("a run on the GPU translates and resumes on the CPU") { check_moves<Cuda<float>, Cpu<float>>(); }
