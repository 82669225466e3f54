// `--threads`: the arena that a subcommand runs in. Kernels work in their caller's, and here the program is the caller.
#pragma once

#if !defined(MASKATTN_NO_TBB)
#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#endif

#include <functional>
#include <iostream>

namespace maskattn::detail::cli {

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
