// Reads a table at given indices, or adds to it there. Embeddings, `take`, `gather` and `scatter_add` are all this.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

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

/// The two innermost loops of an indexing, from some place on.
struct IndexedMatrix {
  IndexingOffsets first;
  IndexingLoops::Loop rows;
  IndexingLoops::Loop cols;
};

inline void for_each_indexed_matrix(const IndexingLoops& nest, bool writes_table,
                                    FunctionRef<void(const IndexedMatrix&)> visit) {
  if (nest.size() == 0) return;
  const SharedLoop shared(nest, writes_table);
  parallel_ranges(shared.pieces, nest.size() / shared.pieces * element_cost, [&](Index begin, Index end) {
    IndexingLoops part = nest;
    auto& cut = part.loops[shared.level];
    cut.size = std::min(cut.size, end * shared.unit) - begin * shared.unit;
    const IndexingOffsets start = cut.stride * (begin * shared.unit);
    for (Index n = 0, count = part.size(2); n < count; ++n)
      visit({start + part.at(n, 2), part.loops[1], part.loops[0]});
  });
}

/// In place of a scale of one. A product would flush denormal numbers to zero.
struct Unscaled {};

/// Reads from the table if T is constant, and otherwise adds to it. The loops wait on cache misses, and the fewer
/// instructions they have, the more misses overlap. So each common layout has its own.
template <class D, class T, class Scale>
class Transfer {
 public:
  static void run(const View<D>& dense, const View<T>& table, const Indexing& indexing, Scale scale) {
    const IndexingLoops nest = IndexingLoops::of(dense, table, indexing);
    const Index step = indexing.step(table);
    const Kernel kernel = kernel_for(nest.loops[0], step);
    for_each_indexed_matrix(nest, !std::is_const_v<T>, [&](const IndexedMatrix& m) {
      kernel({dense.data() + m.first.dense, table.data() + m.first.table, indexing.indices.data() + m.first.index, step,
              scale},
             m.rows, m.cols);
    });
  }

 private:
  using S = std::remove_const_t<D>;
  using Loop = IndexingLoops::Loop;
  static constexpr int width = Lanes<S>::width;

  /// A place in all three arrays.
  struct Cursor {
    D* dense;
    T* table;
    const Token* index;
    Index step;
    Scale scale;

    MASKATTN_INLINE void advance(const IndexingOffsets& by) {
      dense += by.dense;
      table += by.table;
      index += by.index;
    }
  };
  using Kernel = void (*)(Cursor, Loop rows, Loop cols);

  static Kernel kernel_for(const Loop& cols, Index step) {
    static constexpr auto by_length = []<int... N>(std::integer_sequence<int, N...>) {
      return std::array<Kernel, width>{&short_rows<N + 1>...};
    }(std::make_integer_sequence<int, width>{});
    if (cols.stride == IndexingOffsets{.dense = 1, .table = 1, .index = 0}) {
      return cols.size > 0 && cols.size <= width ? by_length[cols.size - 1] : &long_rows;
    }
    if (cols.stride == IndexingOffsets{.dense = 1, .table = 0, .index = 1} && step == 1) return &along_rows;
    if (cols.stride == IndexingOffsets{.dense = 1, .table = 1, .index = 1}) return &down_columns;
    return &any_layout;
  }

  /// Of `Count` adjacent numbers, which is a power of two.
  template <Index Count>
  static MASKATTN_INLINE void move(D* dense, T* table, [[maybe_unused]] Scale scale) {
    std::conditional_t<Count == 1, S, typename VectorOf<S, Count>::Type> entry;
    std::memcpy(&entry, table, sizeof entry);
    if constexpr (std::is_const_v<T>) {
      if constexpr (!std::same_as<Scale, Unscaled>) entry *= scale;
      std::memcpy(dense, &entry, sizeof entry);
    } else {
      decltype(entry) term;
      std::memcpy(&term, dense, sizeof term);
      entry += term * scale;
      std::memcpy(table, &entry, sizeof entry);
    }
  }

  /// Of fewer than 2 `Size` adjacent numbers, in a vector for each bit of their count. A masked packet would reach into
  /// the next cache line, which doubles the misses of a thin table.
  template <Index Size>
  static MASKATTN_INLINE void move_few(D* dense, T* table, Scale scale, Index count) {
    const Index done = count & Size;
    if (done > 0) move<Size>(dense, table, scale);
    if constexpr (Size > 1) move_few<Size / 2>(dense + done, table + done, scale, count - done);
  }

  /// Calls `visit(at)` for each iteration of a loop, which has at least one.
  template <class Visit>
  static MASKATTN_INLINE void each(Cursor at, Loop loop, const Visit& visit) {
    for (Index i = 0;; at.advance(loop.stride)) {
      visit(at);
      if (++i == loop.size) return;  // before the pointers can leave their arrays
    }
  }

  template <int Length>
  MASKATTN_FLATTEN static void short_rows(Cursor first, Loop rows, Loop /*cols*/) {
    each(first, rows, [](Cursor at) { move_few<width>(at.dense, at.table + *at.index * at.step, at.scale, Length); });
  }

  static void long_rows(Cursor first, Loop rows, Loop cols) {
    each(first, rows, [length = cols.size](Cursor at) {
      T* row = at.table + *at.index * at.step;
      if constexpr (std::same_as<Scale, Unscaled>) {
        if (length >= 2048) return void(std::copy_n(row, length, at.dense));  // memcpy need not read what it overwrites
      }
      Index i = 0;
      for (; i + width <= length; i += width) move<width>(at.dense + i, row + i, at.scale);
      if (i < length) move_few<width / 2>(at.dense + i, row + i, at.scale, length - i);
    });
  }

  /// Calls `element(i)` for each i below `length`.
  template <class Element>
  static MASKATTN_INLINE void unrolled(Index length, const Element& element) {
    constexpr Index block = 8;
    Index i = 0;
    for (; i + block <= length; i += block) {
      MASKATTN_UNROLL for (Index j = 0; j < block; ++j) element(i + j);
    }
    for (; i < length; ++i) element(i);
  }

  // In these two each element has its own index, which chooses its column or its row.
  MASKATTN_FLATTEN static void along_rows(Cursor first, Loop rows, Loop cols) {
    each(first, rows, [&](Cursor at) {
      unrolled(cols.size, [&](Index i) { move<1>(at.dense + i, at.table + at.index[i], at.scale); });
    });
  }
  MASKATTN_FLATTEN static void down_columns(Cursor first, Loop rows, Loop cols) {
    each(first, rows, [&](Cursor at) {
      unrolled(cols.size, [&](Index i) { move<1>(at.dense + i, at.table + i + at.index[i] * at.step, at.scale); });
    });
  }

  static void any_layout(Cursor first, Loop rows, Loop cols) {
    each(first, rows, [&](Cursor row) {
      each(row, cols, [](Cursor at) { move<1>(at.dense, at.table + *at.index * at.step, at.scale); });
    });
  }
};

/// y = scale * table[indexing]
template <class S>
void gather_scaled(const View<S>& y, const View<const S>& table, const Indexing& indexing, S scale) {
  if (scale == 1) return Transfer<S, const S, Unscaled>::run(y, table, indexing, {});
  Transfer<S, const S, S>::run(y, table, indexing, scale);
}

/// table[indexing] += scale * x
template <class S>
void scatter_scaled(const View<S>& table, const View<const S>& x, const Indexing& indexing, S scale) {
  Transfer<const S, S, S>::run(x, table, indexing, scale);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
