// One attention case on the GPU. Each formula costs several kernels to compile, so there are only a few.
#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "../formulas.hpp"
#include "commands.hpp"
#include "output.hpp"
#include "timing.hpp"

using namespace maskattn;

namespace bench {
namespace {

struct Inputs {
  NamedTensors<Gpu> tensors;
  std::function<void()> call;

  Inputs(const auto& formula, const Case& c) : tensors(c.size), call(attention_call(tensors, formula(tensors), c)) {}
};

constexpr auto mask_names = std::to_array<std::string_view>({"dman", "san", "causal", "band", "documents", "gaussian"});

Inputs draw(const std::string& name, const Case& c) {
  if (name == "dman") return {dman, c};
  if (name == "band") return {band, c};
  if (name == "documents") return {documents, c};
  if (name == "gaussian") return {gaussian, c};
  return {san, c};
}

/// Enough copies of q, k and v to fill the L2 cache twice, or a timing would measure the cache. A shape that needs
/// more than 64 is over in less time than its launches take.
Index sets_needed(const Size& size) {
  cudaDeviceProp gpu{};
  detail::gpu::check(cudaGetDeviceProperties(&gpu, detail::gpu::device().number), "asking about the cache");
  const Index bytes = 3 * size.rows() * size.heads * size.width * Index{sizeof(float)};
  return std::clamp<Index>(detail::ceil_div(2 * Index{gpu.l2CacheSize}, bytes), 1, 64);
}

}  // namespace

void attention_command(Words words) {
  const Flags flags(words, {{"--mask", "dman"},
                            {"--shape", "4x16x4096x64"},
                            {"--pass", "backward"},
                            {"--layout", "bhtd"},
                            {"--precision", "bf16"},
                            {"--milliseconds", "1000"},
                            {"--run", "time"}});
  const std::string name = flags.choice("--mask", mask_names);
  const std::string pass = flags.choice("--pass", {"backward", "forward"});
  const std::string layout = flags.choice("--layout", {"bhtd", "bthd"});
  const std::string run = flags.choice("--run", {"time", "once", "serve"});
  const double seconds = flags.number("--milliseconds", 1, 3'600'000) / 1e3;
  const Case c{flags.shape(), pass == "backward", layout == "bthd", name == "causal"};

  const CudaScope scope({.precision = flags.precision()});
  const Index count = run == "once" ? 1 : sets_needed(c.size);
  std::vector<Inputs> sets;
  while (std::ssize(sets) < count) sets.push_back(draw(name, c));
  for (const Inputs& inputs : sets) inputs.call();
  Gpu::synchronize();

  JsonObject result;
  result.add("case", detail::concat(name, ' ', c.size, ' ', pass, ' ', flags.precision_name()));
  result.add("layout", layout).add("device", Gpu::device()).add("input_sets", count);
  Index calls = 0;
  const std::function<void()> next = [&] { sets[calls++ % count].call(); };
  if (run == "time") {
    time_for(next, seconds / 4);
    const std::vector<double> durations = time_for(next, seconds);
    const Spread spread(durations);
    result.add("calls", durations.size()).add("ms", 1e3 * spread.median);
    result.add("ms_quartiles", std::array{1e3 * spread.low, 1e3 * spread.high});
  }
  print(result);
  if (run == "serve") {
    serve([&](const std::string& file) { save(sets[0].tensors.named(), file); },
          [&](double turn) { return time_for(next, turn); });
  }
}

}  // namespace bench
