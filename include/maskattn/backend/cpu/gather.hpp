// Reads a table at given indices, or adds to it there. Embeddings, `take`, `gather` and `scatter_add` are all this.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "maskattn/backend/cpu/parallel.hpp"
#include "maskattn/backend/indexing.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// The loop of an indexing whose iterations threads share, in pieces of `unit`.
struct SharedLoop {
  int level = 0;
  Index unit = 1;
  Index pieces = 1;

  /// The outermost that is long enough, or else the longest. Where the table is written, only a loop that moves through
  /// it will do: then all additions to one element are one thread's, in row-major order.
  SharedLoop(const IndexingLoops& nest, bool writes_table) : unit(nest.loops[0].size) {
    constexpr Index enough = 16;
    for (int i = nest.count - 1; i >= 0 && pieces < enough; --i) {
      const Index length = i == 0 ? 256 : 1;
      const Index count = ceil_div(nest.loops[i].size, length);
      if (count <= pieces || (writes_table && nest.loops[i].stride.table == 0)) continue;
      level = i;
      unit = length;
      pieces = count;
    }
  }
};

/// Calls `run(offsets, length)` for each run of the innermost loop.
template <class Run>
MASKATTN_FLATTEN void run_loops(const IndexingLoops& nest, IndexingOffsets start, Run run) {
  const auto [columns, between_columns] = nest.loops[0];
  const auto [rows, between_rows] = nest.loops[1];
  // Where each column has indices of its own, a narrow strip of the table stays in the cache for all rows.
  const Index strip = between_columns.index != 0 && between_columns.table != 0 ? 32 : columns;
  for (Index n = 0, matrices = nest.size(2); n < matrices; ++n) {
    for (Index col = 0; col < columns; col += strip) {
      const Index length = std::min(strip, columns - col);
      IndexingOffsets at = start + nest.at(n, 2) + between_columns * col;
      for (Index row = 0; row < rows; ++row, at = at + between_rows) run(at, length);
    }
  }
}

/// The same on all threads.
template <class Run>
void for_each_indexing_run(const IndexingLoops& nest, bool writes_table, const Run& run) {
  if (nest.size() == 0) return;
  const SharedLoop shared(nest, writes_table);
  parallel_ranges(shared.pieces, nest.size() / shared.pieces * element_cost, [&](Index begin, Index end) {
    IndexingLoops part = nest;
    auto& cut = part.loops[shared.level];
    cut.size = std::min(cut.size, end * shared.unit) - begin * shared.unit;
    run_loops(part, cut.stride * (begin * shared.unit), run);
  });
}

/// In place of a scale of one. A product would flush denormal numbers to zero.
struct Unscaled {};

/// Reads from the table if it is constant, and otherwise adds to it. V is a number, or a vector of them.
template <class V, class D, class T, class Scale>
MASKATTN_INLINE void transfer(D* dense, T* table, Scale scale) {
  V entry;
  std::memcpy(&entry, table, sizeof(V));
  if constexpr (std::is_const_v<T>) {
    if constexpr (!std::same_as<Scale, Unscaled>) entry *= scale;
    std::memcpy(dense, &entry, sizeof(V));
  } else {
    V term;
    std::memcpy(&term, dense, sizeof(V));
    entry += term * scale;
    std::memcpy(table, &entry, sizeof(V));
  }
}

/// Of fewer than 2 `Size` adjacent numbers, in a vector for each bit of their count. A masked packet would reach into
/// the next cache line, which doubles the misses of a thin table.
template <Index Size, class D, class T, class Scale, class S = std::remove_const_t<D>>
MASKATTN_INLINE void transfer_few(D* dense, T* table, Scale scale, Index count) {
  if constexpr (Size == 1) {
    transfer<S>(dense, table, scale);
  } else {
    if (count >= Size) transfer<typename VectorOf<S, Size>::Type>(dense, table, scale);
    if (const Index done = count & Size; done < count) {
      transfer_few<Size / 2>(dense + done, table + done, scale, count - done);
    }
  }
}

/// Of adjacent numbers.
template <class D, class T, class Scale, class S = std::remove_const_t<D>>
MASKATTN_INLINE void transfer_row(D* dense, T* table, Scale scale, Index length) {
  constexpr Index width = Lanes<S>::width;
  if constexpr (std::same_as<Scale, Unscaled>) {
    if (length >= 2048) return void(std::copy_n(table, length, dense));  // memcpy need not read `dense`
  }
  Index i = 0;
  for (; i + width <= length; i += width) transfer<typename Lanes<S>::Vector>(dense + i, table + i, scale);
  if (i < length) transfer_few<width / 2>(dense + i, table + i, scale, length - i);
}

/// Of a line of a table whose numbers are adjacent, at adjacent indices.
template <class D, class T, class Scale, class S = std::remove_const_t<D>>
MASKATTN_INLINE void transfer_line(D* dense, T* table, const Token* indices, Scale scale, Index length) {
  constexpr Index unrolled = 8;
  Index i = 0;
  for (; i + unrolled <= length; i += unrolled) {
    MASKATTN_UNROLL for (Index j = 0; j < unrolled; ++j) transfer<S>(dense + i + j, table + indices[i + j], scale);
  }
  MASKATTN_UNROLL for (Index j = 0; j < unrolled - 1; ++j) {
    if (i + j >= length) return;
    transfer<S>(dense + i + j, table + indices[i + j], scale);
  }
}

template <class D, class T, class Scale, class S = std::remove_const_t<D>>
void transfer_all(const View<D>& dense, const View<T>& table, const Indexing& indexing, Scale scale) {
  const IndexingLoops nest = IndexingLoops::of(dense, table, indexing);
  const auto for_each_run = [&](const auto& run) { for_each_indexing_run(nest, !std::is_const_v<T>, run); };
  const IndexingOffsets stride = nest.loops[0].stride;
  const Index step = indexing.step(table);
  const Token* indices = indexing.indices.data();
  D* elements = dense.data();
  T* entries = table.data();
  const bool whole_rows = stride == IndexingOffsets{.dense = 1, .table = 1, .index = 0};
  if (whole_rows && nest.loops[0].size < Lanes<S>::width) {
    for_each_run([=](IndexingOffsets at, Index length) {
      transfer_few<Lanes<S>::width / 2>(elements + at.dense, entries + (at.table + indices[at.index] * step), scale,
                                        length);
    });
  } else if (whole_rows) {
    for_each_run([=](IndexingOffsets at, Index length) {
      transfer_row(elements + at.dense, entries + (at.table + indices[at.index] * step), scale, length);
    });
  } else if (stride == IndexingOffsets{.dense = 1, .table = 0, .index = 1} && step == 1) {
    for_each_run([=](IndexingOffsets at, Index length) {
      transfer_line(elements + at.dense, entries + at.table, indices + at.index, scale, length);
    });
  } else {
    for_each_run([=](IndexingOffsets at, Index length) {
      for (Index i = 0; i < length; ++i, at = at + stride) {
        transfer<S>(elements + at.dense, entries + (at.table + indices[at.index] * step), scale);
      }
    });
  }
}

/// y = scale * table[indexing]
template <class S>
void gather_scaled(const View<S>& y, const View<const S>& table, const Indexing& indexing, S scale) {
  if (scale == 1) return transfer_all(y, table, indexing, Unscaled{});
  transfer_all(y, table, indexing, scale);
}

/// table[indexing] += scale * x
template <class S>
void scatter_scaled(const View<S>& table, const View<const S>& x, const Indexing& indexing, S scale) {
  transfer_all(x, table, indexing, scale);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
