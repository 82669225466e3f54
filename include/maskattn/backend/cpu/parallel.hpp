// How kernels use oneTBB. Work is divided by shape alone, so results have the same bits on any number of threads.
#pragma once

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "maskattn/backend/cpu/lanes.hpp"

namespace maskattn::detail::inline MASKATTN_ISA {

/// Rough costs, in multiply-adds of the register tile: of touching one number, and of a task worth another thread.
inline constexpr Index element_cost = 8;
inline constexpr Index task_cost = Index{1} << 21;

/// Takes the body by pointer, so that oneTBB's templates are compiled once and not for every kernel.
inline void run_ranges(Index count, Index grain, const void* body, void (*run)(const void*, Index, Index)) {
  const auto task = [=](const tbb::blocked_range<Index>& range) {
    [[maybe_unused]] const FlushDenormals guard;
    run(body, range.begin(), range.end());
  };
  const tbb::blocked_range<Index> all(0, count, grain);
  if (!all.is_divisible()) return task(all);
  // Isolation stops a thread that waits here from taking up a whole other shard in the meantime.
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(all, task); });
}

/// Calls `body(begin, end)` on ranges that cover [0, count), in the caller's arena. `cost` is that of one index.
template <class Body>
void parallel_ranges(Index count, Index cost, const Body& body) {
  if (count == 0) return;
  run_ranges(count, ceil_div(task_cost, std::max<Index>(cost, 1)), &body,
             [](const void* erased, Index begin, Index end) { (*static_cast<const Body*>(erased))(begin, end); });
}

template <class Body>
void parallel_for(Index count, Index cost, const Body& body) {
  parallel_ranges(count, cost, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(i);
  });
}

}  // namespace maskattn::detail::inline MASKATTN_ISA
