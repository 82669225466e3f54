// How kernels use oneTBB. Work is divided by shape alone, so results have the same bits on any number of threads.
#pragma once

#if !defined(MASKATTN_NO_TBB)
#if !__has_include(<tbb/parallel_for.h>)
#error "oneTBB is not on the include path. To compute on the calling thread without it, define MASKATTN_NO_TBB"
#endif
#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>
#endif

#include <algorithm>

#include "maskattn/backend/cpu/lanes.hpp"
#include "maskattn/backend/cpu/scope.hpp"
#include "maskattn/core/function_ref.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Rough costs, in multiply-adds of the register tile: of touching one number, and of a task worth another thread.
inline constexpr Index element_cost = 8;
inline constexpr Index task_cost = Index{1} << 20;

/// What a thread may do while it waits for its loop to end.
enum class Waiting {
  isolated,  ///< Only this loop's work, so that a kernel is not held up by a whole other shard.
  helping,   ///< Anything, such as the kernels of a slower thread's shard.
};

/// Calls `body(begin, end)` on ranges that cover [0, count), in the caller's arena. `cost` is that of one index.
inline void parallel_ranges(Index count, [[maybe_unused]] Index cost, FunctionRef<void(Index, Index)> body,
                            [[maybe_unused]] Waiting waiting = Waiting::isolated) {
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
  waiting == Waiting::isolated ? tbb::this_task_arena::isolate(loop) : loop();
#endif
}

template <class Body>
void parallel_for(Index count, Index cost, const Body& body, Waiting waiting = Waiting::isolated) {
  const auto each = [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(i);
  };
  parallel_ranges(count, cost, each, waiting);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
