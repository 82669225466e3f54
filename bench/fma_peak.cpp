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

}  // namespace

/// The best of many short trials, since noise only ever slows one.
double fma_peak() {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int trial = 0; trial < 100; ++trial) {
    const auto start = Clock::now();
    on_every_thread(multiply_add);
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  return 2.0 * L::width * chains * steps * tbb::this_task_arena::max_concurrency() / best.count();
}

}  // namespace bench
