// Fixes how many threads a benchmark uses, and reaches each of them.
#pragma once

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <latch>

namespace bench {

/// oneTBB promises this many, however few the cores.
inline constexpr int most_threads = 256;

/// Runs `body` where the process has just `count` threads.
auto with_threads(int count, const auto& body) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, count);
  return tbb::task_arena(count).execute(body);
}

/// Runs `body` once on each thread of `with_threads`, all at the same time.
void on_every_thread(const auto& body) {
  const int count = tbb::this_task_arena::max_concurrency();
  std::latch all_here(count);
  const auto task = [&](int /*i*/) {
    all_here.arrive_and_wait();
    body();
  };
  tbb::parallel_for(0, count, task, tbb::simple_partitioner());
}

}  // namespace bench
