// Runs code on a set number of threads, even more than the machine has cores.
#pragma once

#include <tbb/global_control.h>
#include <tbb/task_arena.h>

namespace support {

template <class F>
auto on_threads(int count, const F& f) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, count);
  return tbb::task_arena(count).execute(f);
}

}  // namespace support
