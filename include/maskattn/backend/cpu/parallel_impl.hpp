// The one loop on oneTBB, behind all parallel kernels.
#pragma once

#include <algorithm>

#if !defined(MASKATTN_NO_TBB)
#if !__has_include(<tbb/parallel_for.h>)
#error "oneTBB is not on the include path. To compute on the calling thread without it, define MASKATTN_NO_TBB"
#endif
#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>
#endif

#include "maskattn/backend/cpu/parallel.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else in one file only
namespace maskattn::detail {
inline namespace MASKATTN_ISA {

MASKATTN_API void parallel_ranges(Index count, [[maybe_unused]] Index cost, FunctionRef<void(Index, Index)> body,
                                  [[maybe_unused]] Waiting waiting) {
  if (count == 0) return;
  const auto run = [=](Index begin, Index end) {
    [[maybe_unused]] const FlushDenormals guard;
    body(begin, end);
  };
#if defined(MASKATTN_NO_TBB)
  run(0, count);
#else
  const tbb::blocked_range<Index> all(0, count, ceil_div(task_cost, std::max<Index>(cost, 1)));
  if (!all.is_divisible() || Pool::reserved()) return run(0, count);  // the scheduler would allocate and lock
  // A loop of its own group is not cut short when an outer one is cancelled, which would leave half a result behind.
  tbb::task_group_context group(tbb::task_group_context::isolated);
  const auto task = [=, precision = wanted_cpu_precision()](const tbb::blocked_range<Index>& range) {
    const CpuScope callers({precision});
    run(range.begin(), range.end());
  };
  const CpuScope none({});  // for the tasks of others, which this thread may run while it waits
  const auto loop = [&] { tbb::parallel_for(all, task, group); };
  if (waiting == Waiting::isolated) {
    tbb::this_task_arena::isolate(loop);
  } else {
    loop();
  }
#endif
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
// NOLINTEND(misc-definitions-in-headers)
