// How kernels use oneTBB. Work is divided by shape alone, so results have the same bits on any number of threads.
#pragma once

#include "maskattn/backend/cpu/lanes.hpp"
#include "maskattn/backend/cpu/scope.hpp"
#include "maskattn/core/compiled.hpp"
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
MASKATTN_API void parallel_ranges(Index count, Index cost, FunctionRef<void(Index, Index)> body,
                                  Waiting waiting = Waiting::isolated);

template <class Body>
void parallel_for(Index count, Index cost, const Body& body, Waiting waiting = Waiting::isolated) {
  const auto each = [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(i);
  };
  parallel_ranges(count, cost, each, waiting);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail

#if MASKATTN_DEFINES
#include "maskattn/backend/cpu/parallel_impl.hpp"
#endif
