// maskattn demo
#include <iostream>
#include <set>
#include <utility>

#include "commands.hpp"
#include "engine.hpp"
#include "numbers.hpp"

namespace cli {

using namespace maskattn;

void Demo::run() const {
  const std::unique_ptr<Engine> engine = open_engine(machine);
  constexpr std::size_t held_out = 500;
  ParallelText test;
  TrainingRun job;
  std::set<int> seen;
  const Rng rng(1);
  for (std::uint64_t i = 0; seen.size() < held_out + 20'000; ++i) {
    const auto n = static_cast<int>(1 + rng.bits(i) % (i % 4 == 0 ? 9'999 : 999'999));
    if (!seen.insert(n).second) continue;
    ParallelText& part = seen.size() <= held_out ? test : job.training;
    part.sources.push_back(german(n));
    part.targets.push_back(english(n));
  }

  job.recipe.model = {.layers = 2, .dim = 64, .heads = 4, .ffn_dim = 128, .vocabulary = 150, .dropout = 0};
  job.recipe.training = {.steps = steps, .warmup = steps / 8, .batch_tokens = 1024, .shard_tokens = 640};
  std::cerr << "Teaching Stack<DMAN, SAN, FFN> to put German numbers into English.\n";
  engine->train(std::move(job));
  const std::vector<Translation> results = engine->translate(test.sources);

  std::size_t right = 0;
  for (std::size_t i = 0; i < held_out; ++i) {
    const bool correct = results[i].text == test.targets[i];
    right += correct ? 1 : 0;
    if (i >= 6) continue;
    std::cout << test.sources[i] << "\n  -> " << results[i].text;
    std::cout << (correct ? "" : "  (should be: " + test.targets[i] + ")") << '\n';
  }
  std::cout << "accuracy: " << 100.0 * static_cast<double>(right) / held_out << "% (" << right << " of " << held_out
            << " held-out numbers exactly right)\n";
}

}  // namespace cli
