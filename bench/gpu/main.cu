// maskattn_bench_cuda: the program and its exit status. 0 is done, 1 failed, 2 wrong usage.
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "commands.hpp"

namespace {

constexpr const char* usage = R"(Times attention or whole training steps on a GPU, and prints JSON.

maskattn_bench_cuda attention
  --mask dman|san|causal|band|documents|gaussian
  --shape 4x16x4096x64          BxHxTxd
  --pass backward|forward       backward includes forward
  --layout bhtd|bthd
  --precision bf16|fp32
  --milliseconds 1000           of timed calls, after a quarter as much to warm up
  --run time|once|serve         once is one pass and nothing else, for a profiler; serve answers compare.py

maskattn_bench_cuda train
  --preset small|tiny|base|...
  --precision bf16|tf32|fp32
  --tokens 0                    target tokens in a step; 0 follows the preset
  --steps 100                   timed, after 10 to warm up
  --run time|once|serve         once is one step

The first value is the default.
)";

void run(bench::Words words) {
  if (std::ranges::count(words, "--help") > 0) {
    std::cout << usage;
  } else if (!words.empty() && words[0] == "attention") {
    bench::attention_command(words.subspan(1));
  } else if (!words.empty() && words[0] == "train") {
    bench::train_command(words.subspan(1));
  } else {
    throw bench::UsageError("the first word must be attention or train");
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(std::vector<std::string>(argv + 1, argv + argc));
    return 0;
  } catch (const bench::UsageError& error) {
    std::cerr << "maskattn_bench_cuda: " << error.what() << ". Try --help\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "maskattn_bench_cuda: " << error.what() << '\n';
    return 1;
  }
}
