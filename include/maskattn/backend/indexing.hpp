// What the kernels `gather`, `scatter_add`, `scan` and `order` receive, and the parts of them that all backends share.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "maskattn/core/tokens.hpp"
#include "maskattn/core/view.hpp"

namespace maskattn::detail {

/// Pairs each element of a dense tensor with one of a table: that at the same coordinates, but on `axis` at its index.
/// The indices broadcast to the dense tensor's shape, and on its other axes so does the table.
struct Indexing {
  View<const Token> indices{};  ///< Contiguous, on the host, and none of them negative.
  int axis = 0;

  /// How far apart the elements of a table are whose indices differ by one.
  template <class T>
  Index step(const View<T>& table) const {
    return table.strides()[table.shape().slot(axis)];
  }
};

/// Distances in the three arrays of an indexing. That in the table leaves out what the index adds.
struct IndexingOffsets {
  Index dense = 0;
  Index table = 0;
  Index index = 0;

  constexpr IndexingOffsets operator+(const IndexingOffsets& b) const {
    return {dense + b.dense, table + b.table, index + b.index};
  }
  constexpr IndexingOffsets operator*(Index n) const { return {dense * n, table * n, index * n}; }
  bool operator==(const IndexingOffsets&) const = default;
};

/// The nested loops that visit the elements of an indexing in row-major order. Axes that can be one loop are merged.
struct IndexingLoops {
  struct Loop {
    Index size = 1;
    IndexingOffsets stride{};
  };
  std::array<Loop, max_rank> loops{};  ///< The innermost is first.
  int count = 0;

  template <class D, class T>
  static IndexingLoops of(const View<D>& dense, const View<T>& table, const Indexing& indexing) {
    const int indexed = table.shape().slot(indexing.axis);
    IndexingLoops nest;
    for (int slot = max_rank - 1; slot >= 0; --slot) {
      const Index in_table = slot == indexed ? 0 : table.strides()[slot];
      nest.enclose({dense.shape().padded()[slot], {dense.strides()[slot], in_table, indexing.indices.strides()[slot]}});
    }
    return nest;
  }

  /// Puts a loop around the others.
  void enclose(const Loop& outer) {
    if (outer.size == 1) return;
    if (count > 0 && outer.stride == loops[count - 1].stride * loops[count - 1].size) {
      loops[count - 1].size *= outer.size;
    } else {
      loops[count++] = outer;
    }
  }

  /// How many iterations the loops from `first` outwards make together.
  Index size(int first = 0) const {
    Index product = 1;
    for (int i = first; i < count; ++i) product *= loops[i].size;
    return product;
  }

  /// Where iteration n of those loops is.
  MASKATTN_INLINE IndexingOffsets at(Index n, int first = 0) const {
    IndexingOffsets sum;
    MASKATTN_UNROLL for (int i = first; i < max_rank; ++i) {
      if (n < loops[i].size) return sum + loops[i].stride * n;
      sum = sum + loops[i].stride * (n % loops[i].size);
      n /= loops[i].size;
    }
    return sum;
  }
};

/// Whether a running sum starts at the first element of a line or at the last.
enum class ScanFrom : bool { first, last };

/// The signed integer with the size of S.
template <class S>
using SortKey = std::conditional_t<sizeof(S) == sizeof(std::int32_t), std::int32_t, std::int64_t>;

/// An order of all floating-point numbers. The two zeros tie, and so do all NaNs.
struct Ranking {
  bool descending = false;
  bool nan_first = false;

  /// From the bits of a number, or a vector of them, to an integer that is lower for those that come earlier.
  /// It is never the lowest or the highest integer.
  template <class S, class Bits>
  MASKATTN_INLINE Bits key(Bits bits) const {
    using Key = SortKey<S>;
    constexpr auto infinite = std::bit_cast<Key>(std::numeric_limits<S>::infinity());
    const Bits magnitude = bits & std::numeric_limits<Key>::max();
    const Bits negate = (bits >> std::numeric_limits<Key>::digits) ^ -Key{descending};  // all ones, or none
    const Bits of_nan = Bits{} + (nan_first ? -infinite - 1 : infinite + 1);
    return magnitude > infinite ? of_nan : (magnitude ^ negate) - negate;
  }
};

}  // namespace maskattn::detail
