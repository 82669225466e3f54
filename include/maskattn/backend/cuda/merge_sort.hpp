// A merge sort of many lines of 64-bit keys at once, which keeps only the lowest k of each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "maskattn/backend/cuda/memory.hpp"
#include "maskattn/backend/cuda/threads.hpp"

namespace maskattn::detail::gpu {

/// Lines that each consist of `runs` sorted runs of `width` keys.
struct SortedRuns {
  Index lines;
  Index runs;
  Index width;
};

/// Merges the runs in pairs. A thread finds where its piece of the result begins in both by a binary search, which is
/// the merge path of Odeh et al. (2012), and merges that piece alone.
template <class Key>
struct MergeKernel : KernelByThread {
  static constexpr Index piece = 16;
  static constexpr Key filler = ~Key{0};  ///< Ends a run that had no partner.

  Key* out;
  SortedRuns to;
  const Key* in;
  SortedRuns from;

  MASKATTN_DEVICE void operator()() const {
    const Index pieces = ceil_div(to.width, piece);
    const Index pair = item() / pieces;
    if (pair >= to.lines * to.runs) return;
    const Index first = item() % pieces * piece;
    const Index run = pair % to.runs * 2;
    const Key* left = in + (pair / to.runs * from.runs + run) * from.width;
    const Index right_width = run + 1 < from.runs ? from.width : 0;
    const auto of_left = [&](Index i) { return i < from.width ? left[i] : filler; };
    const auto of_right = [&](Index i) { return i < right_width ? left[from.width + i] : filler; };

    Index taken = 0;  // from the left run, of the keys before this piece
    for (Index most = first; taken < most;) {
      const Index middle = (taken + most) / 2;
      if (of_left(middle) <= of_right(first - 1 - middle)) {
        taken = middle + 1;
      } else {
        most = middle;
      }
    }
    for (Index i = first; i < first + piece && i < to.width; ++i) {
      const Key a = of_left(taken);
      const Key b = of_right(i - taken);
      out[pair * to.width + i] = a <= b ? a : b;
      if (a <= b) ++taken;
    }
  }
};

/// From [lines, length] keys to the lowest k of each line, as [lines, k] in ascending order.
template <class Key>
Memory<Key> lowest_keys(Memory<Key> keys, Index lines, Index length, Index k) {
  for (SortedRuns from{lines, length, 1}; from.runs > 1;) {
    const SortedRuns to{lines, ceil_div(from.runs, 2), std::min(2 * from.width, k)};
    Memory<Key> merged = allocate<Key>(lines * to.runs * to.width);
    launch("a sort", KernelByThread::blocks_for(lines * to.runs * ceil_div(to.width, MergeKernel<Key>::piece)),
           MergeKernel<Key>{{}, merged.get(), to, keys.get(), from});
    keys = std::move(merged);
    from = to;
  }
  return keys;
}

}  // namespace maskattn::detail::gpu
