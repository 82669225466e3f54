// Measures the ceiling on arithmetic, with the instructions that the kernels use.
#include <algorithm>
#include <array>
#include <chrono>
#include <maskattn/backend/cpu/lanes.hpp>

#include "machine.hpp"
#include "threads.hpp"

namespace bench {
namespace {

using L = maskattn::detail::Lanes<float>;

// Enough to cover latency times pipes (4 x 2 on Zen, 4 x 4 on Apple's cores), and few enough to stay in registers.
// MASKATTN_UNROLL takes no more than 16.
constexpr int chains = std::min(maskattn::detail::vector_registers * 3 / 4, 16);
constexpr int steps = 1 << 21;

void multiply_add() {
  volatile float opaque = 0.5F;
  const L half(opaque);
  std::array<L, chains> sums;
  MASKATTN_UNROLL for (L& sum : sums) sum = L(opaque);
  for (int step = 0; step < steps; ++step) {
    MASKATTN_UNROLL for (L& sum : sums) sum = mul_add(sum, half, half);
  }
  MASKATTN_UNROLL for (const L& sum : sums) opaque = sum.sum();
}

/// The seconds that all threads take for one run each.
double trial() {
  const auto start = std::chrono::steady_clock::now();
  on_every_thread(multiply_add);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double operations() { return 2.0 * L::width * chains * steps * tbb::this_task_arena::max_concurrency(); }

}  // namespace

/// The best of many short trials, since noise only ever slows one.
double fma_peak() {
  double best = trial();
  for (int i = 1; i < 100; ++i) best = std::min(best, trial());
  return operations() / best;
}

double fma_sustained(double seconds) {
  double total = 0;
  int count = 0;
  for (; total < seconds; ++count) total += trial();
  return count * operations() / total;
}

}  // namespace bench
