// Attention under each mask, with its rate of useful arithmetic and its memory.
#include "attention.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "machine.hpp"
#include "workload.hpp"

namespace bench {
namespace {

/// A workload after its first call, which warms it up.
struct Measured {
  std::string name;
  Workload workload;
  std::size_t extra_bytes = peak_bytes(workload.call);
};

/// Google Benchmark enters a benchmark several times while it settles on a number of iterations.
const Measured& prepared(const std::string& name, const Mask& mask, const Case& c) {
  static std::optional<Measured> last;
  if (!last || last->name != name) {
    last.reset();
    last = Measured{name, mask.prepare(c)};
  }
  return *last;
}

void attend(benchmark::State& state, const Measured& measured, const Case& c, double peak) {
  using benchmark::Counter;
  const Workload& workload = measured.workload;
  // A rate counter would print the share of the peak as so much a second, so this keeps its own time.
  const auto start = std::chrono::steady_clock::now();
  for ([[maybe_unused]] auto iteration : state) workload.call();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  // Two products forward and five backward, each a multiplication and an addition for every kept pair and column.
  const double pairs = workload.density * c.size.rows() * c.size.heads * c.size.queries;
  const double rate = (c.backward ? 14 : 4) * pairs * c.size.width * state.iterations() / elapsed.count();
  state.counters["GFLOP/s"] = rate / 1e9;
  state.counters["%peak"] = 100 * rate / peak;
  state.counters["%kept"] = 100 * workload.density;
  state.counters["extra_bytes"] = Counter(measured.extra_bytes, Counter::kDefaults, Counter::kIs1024);
}

std::vector<Size> default_shapes(Index longest) {
  std::vector<Size> shapes{{128, 4, 32, 32}, {1, 8, 4096, 64}};  // the sweep has the other two targets
  for (Index length = 16; length <= std::min<Index>(longest, 16384); length *= 2) shapes.push_back(sweep_shape(length));
  std::ranges::stable_sort(shapes, {}, &Size::length);
  return shapes;
}

void register_mask(const Mask& mask, const Selection& selection, double peak) {
  for (const std::string& pass : selection.passes) {
    for (const std::string& layout : selection.layouts) {
      for (const Size& size : selection.shapes.empty() ? default_shapes(mask.longest) : selection.shapes) {
        const Case c{size, pass == "backward", layout == "bthd"};
        const std::string name = maskattn::detail::concat(mask.name, '/', size, '/', pass, '/', layout);
        const auto run = [=, &mask](benchmark::State& state) { attend(state, prepared(name, mask, c), c, peak); };
        benchmark::RegisterBenchmark(name.c_str(), run)->UseRealTime()->Unit(benchmark::kMillisecond);
      }
    }
  }
}

}  // namespace

Size sweep_shape(Index length) {
  const Index count = std::max<Index>(16384 / length, 1);
  const Index heads = std::min<Index>(count, 8);
  return {count / heads, heads, length, 64};
}

void register_attention(const Selection& selection, double peak) {
  for (const std::string& name : selection.masks) register_mask(find_mask(name), selection, peak);
}

}  // namespace bench
