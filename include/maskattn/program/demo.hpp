// `maskattn demo`: trains a small model on made-up data, and shows it at work.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <iostream>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/program/device_flags.hpp"
#include "maskattn/program/numbers.hpp"
#include "maskattn/program/progress_display.hpp"

namespace maskattn::detail::cli {

struct Demo {
  std::int64_t steps = 800;

  void declare(CLI::App& command) {
    command.add_option("--steps", steps, "Updates")->check(CLI::Range(1, 1'000'000))->capture_default_str();
  }

  void run(DeviceFlags& device) const;
};

inline void Demo::run(DeviceFlags& device) const {
  device.check_trains();
  const ProgramDevice opened = device.open();
  constexpr std::size_t held_out = 500;
  std::vector<Query> test;
  std::vector<std::string> answers;
  TrainingRun plan;
  std::set<int> seen;
  const Rng rng(1);
  for (std::uint64_t i = 0; seen.size() < held_out + 20'000; ++i) {
    const auto n = static_cast<int>(1 + rng.bits(i) % (i % 4 == 0 ? 9'999 : 999'999));
    if (!seen.insert(n).second) continue;
    if (seen.size() <= held_out) {
      test.push_back({german(n)});
      answers.push_back(english(n));
    } else {
      plan.training.sources.push_back(german(n));
      plan.training.targets.push_back(english(n));
    }
  }

  plan.recipe.model = ModelConfig{.layers = 2, .dim = 64, .heads = 4, .ffn_dim = 128, .vocabulary = 150, .dropout = 0};
  plan.recipe.training = TrainConfig{.steps = steps, .warmup = steps / 8, .batch_tokens = 1024, .shard_tokens = 640};
  std::cerr << "Teaching Stack<DMAN, SAN, FFN> to put German numbers into English.\n";
  const auto results = train_with_display(opened, std::move(plan)).translate_n_best(test);

  std::size_t right = 0;
  for (std::size_t i = 0; i < held_out; ++i) {
    const bool correct = results[i].front().text == answers[i];
    right += correct ? 1 : 0;
    if (i >= 6) continue;
    std::cout << test[i].text << "\n  -> " << results[i].front().text;
    std::cout << (correct ? "" : "  (should be: " + answers[i] + ")") << '\n';
  }
  std::cout << "accuracy: " << 100.0 * static_cast<double>(right) / held_out << "% (" << right << " of " << held_out
            << " held-out numbers exactly right)\n";
}

}  // namespace maskattn::detail::cli
