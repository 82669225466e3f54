// maskattn_bench: the program and its exit status. 0 is done, 1 failed, 2 wrong usage.
#include <benchmark/benchmark.h>

#include <array>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "attention.hpp"
#include "flags.hpp"
#include "machine.hpp"
#include "threads.hpp"

namespace bench {
namespace {

/// Google Benchmark takes its own flags out of the command line. The last of a kind wins, so ours are only defaults.
std::vector<char*> initialize_library(int argc, char** argv) {
  static std::array<std::string, 2> defaults{"--benchmark_min_time=0.1", "--benchmark_counters_tabular=true"};
  std::vector<char*> words(argv, argv + argc);
  for (std::string& flag : defaults) words.insert(words.begin() + 1, flag.data());
  int count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data(), [] {
    std::cout << Flags().help() << '\n' << std::flush;
    benchmark::PrintDefaultHelp();
  });
  words.resize(count);
  return words;
}

void run(const Flags& flags) {
  const double peak = fma_peak();
  benchmark::AddCustomContext("threads", std::to_string(flags.threads));
  benchmark::AddCustomContext("FMA peak, GFLOP/s", std::to_string(std::lround(peak / 1e9)));
  if (flags.only_attention()) benchmark::ClearRegisteredBenchmarks();
  register_attention(flags.selection, peak);
  maskattn::detail::require(benchmark::RunSpecifiedBenchmarks() > 0, "the filter leaves nothing to run");
  benchmark::Shutdown();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Flags flags;
  try {
    const std::vector<char*> words = bench::initialize_library(argc, argv);
    flags.parse(static_cast<int>(words.size()), words.data());
    bench::with_threads(flags.threads, [&] { bench::run(flags); });
    return 0;
  } catch (const CLI::ParseError& error) {
    return flags.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "maskattn_bench: " << error.what() << '\n';
    return 1;
  }
}
