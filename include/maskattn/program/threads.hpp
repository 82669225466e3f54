// `--threads`: the arena that a subcommand runs in. Kernels work in their caller's, and here the program is the caller.
#pragma once

#if !defined(MASKATTN_NO_TBB)
#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#endif

#include <algorithm>
#include <functional>
#include <iostream>
#include <thread>

namespace maskattn::detail::cli {

/// For one of so many processes on this machine. A launcher may have bound it to fewer cores than its share.
inline int default_threads([[maybe_unused]] int processes) {
#if defined(MASKATTN_NO_TBB)
  return 0;
#else
  const int share = static_cast<int>(std::thread::hardware_concurrency()) / processes;
  return processes == 1 ? 0 : std::clamp(share, 1, tbb::this_task_arena::max_concurrency());
#endif
}

/// A count of 0 means all cores.
inline void on_threads(int count, const std::function<void()>& action) {
#if defined(MASKATTN_NO_TBB)
  if (count > 1) std::cerr << "--threads " << count << " has no effect: this program was built without oneTBB\n";
  action();
#else
  if (count == 0) return action();
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, count);
  tbb::task_arena(count).execute(action);
#endif
}

}  // namespace maskattn::detail::cli
