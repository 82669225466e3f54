// Software prefetching of the rows that a kernel needs next, a few cache lines for each call of the microkernel.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "maskattn/backend/concept.hpp"
#include "maskattn/backend/cpu/lanes.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// A load from a long run. It asks for the numbers `ahead` of it, as the hardware's prefetcher stops at a page's end.
template <class S>
MASKATTN_INLINE Lanes<S> load_ahead(const S* from, Index count, Index ahead = 2048 / sizeof(S)) {
  const std::uintptr_t later = reinterpret_cast<std::uintptr_t>(from) + ahead * sizeof(S);  // perhaps past the end
  __builtin_prefetch(reinterpret_cast<const void*>(later));  // NOLINT(performance-no-int-to-ptr)
  return Lanes<S>::load(from, count);
}

/// The hardware prefetcher detects a stream too late for blocks of a few kilobytes, and prefetching a whole block at
/// once stalls as long as reading it does. This is only a hint: what does not fit, or is not reached, is dropped.
template <class S>
class Prefetcher {
 public:
  /// Numbers in a cache line.
  static constexpr Index line = 64 / sizeof(S);

  void clear() { count_ = 0; }

  /// The matrix that was added last is fetched first.
  void add(const MatrixView<const S>& m) {
    if (m.col_stride == 1 && m.rows >= height && count_ < std::ssize(pending_)) pending_[count_++] = {m, 0, 0};
  }

  /// Prefetches one cache line from each of the next `height` rows.
  MASKATTN_INLINE void fetch_some() {
    if (count_ == 0) return;
    auto& [m, row, col] = pending_[count_ - 1];
    const S* first = m.row(std::min(row, m.rows - height)) + col;
    MASKATTN_UNROLL for (Index i = 0; i < height; ++i) __builtin_prefetch(first + i * m.row_stride, 0, 2);
    col += line;
    if (col < m.cols) return;
    col = 0;
    row += height;
    if (row >= m.rows) --count_;
  }

 private:
  static constexpr Index height = 8;

  struct Progress {
    MatrixView<const S> matrix;
    Index row;
    Index col;
  };
  std::array<Progress, 16> pending_{};
  Index count_ = 0;
};

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
