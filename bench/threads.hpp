// Fixes how many threads a benchmark uses, and reaches each of them.
#pragma once

#include <tbb/global_control.h>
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
/// Only an enqueued task is sure to wake a worker. The tasks of a parallel loop could wait for each other forever.
void on_every_thread(const auto& body) {
  tbb::task_arena arena{tbb::task_arena::attach()};
  const int count = arena.max_concurrency();
  std::latch all_here(count);
  std::latch all_done(count);
  const auto task = [&] {
    all_here.arrive_and_wait();
    body();
    all_done.count_down();
  };
  for (int worker = 1; worker < count; ++worker) arena.enqueue(task);
  task();
  all_done.wait();
}

}  // namespace bench
