// Which element of a tensor each `per_` leaf reads at a site, and which shapes it accepts.
#pragma once

#include <algorithm>

#include "maskattn/core/view.hpp"
#include "maskattn/mask/site.hpp"

namespace maskattn::detail {

// Every `locate` is monotonic in the query and the key, so the elements of a region lie between those of its corners.

/// Whether one element serves several sequences, several heads, or sites that differ in both query and key.
struct Sharing {
  bool sequences = false;
  bool heads = false;
  bool positions = false;
};

/// Shapes [n], [n, 1] and [n, heads].
struct ColumnPerHead {
  /// Views a vector as a matrix of one column.
  template <class T>
  static View<T> arranged(const View<T>& x) {
    return x.shape().rank() == 1 ? View<T>(x.data(), {x.shape().size(), 1}, {x.col_stride(), 0}) : x;
  }

  static Index checked_rows(const char* leaf, const Shape& shape, Index heads) {
    require(shape.rank() == 1 || (shape.rank() == 2 && (shape[1] == 1 || shape[1] == heads)), leaf, ": the shape is ",
            shape, ", but with ", heads, " heads it must be [n], [n, 1] or [n, ", heads, "]");
    return shape[0];
  }
};

struct AsGiven {
  template <class T>
  static View<T> arranged(const View<T>& x) {
    return x;
  }
};

struct PerQuery : ColumnPerHead {
  static constexpr const char* name = "per_query";
  static constexpr Varies varies = Varies::by_query;
  static MASKATTN_INLINE FourAxes locate(const Shape& /*shape*/, const Site& at) {
    return {0, 0, at.query_row, at.head};
  }
  static Sharing sharing(const Shape& shape) { return {.heads = shape.cols() == 1}; }
  static void check(const Shape& shape, const MaskExtent& extent) {
    const Index rows = checked_rows("per_query", shape, extent.heads);
    require(rows == extent.query_rows, "per_query: ", rows, " values for ", extent.query_rows, " queries");
  }
};

struct PerKey : ColumnPerHead {
  static constexpr const char* name = "per_key";
  static constexpr Varies varies = Varies::by_key;
  static MASKATTN_INLINE FourAxes locate(const Shape& /*shape*/, const Site& at) { return {0, 0, at.key_row, at.head}; }
  static Sharing sharing(const Shape& shape) { return {.heads = shape.cols() == 1}; }
  static void check(const Shape& shape, const MaskExtent& extent) {
    const Index rows = checked_rows("per_key", shape, extent.heads);
    require(rows == extent.key_rows, "per_key: ", rows, " values for ", extent.key_rows, " keys");
  }
};

struct PerSequence : ColumnPerHead {
  static constexpr const char* name = "per_sequence";
  static constexpr Varies varies = Varies::never;
  static MASKATTN_INLINE FourAxes locate(const Shape& /*shape*/, const Site& at) {
    return {0, 0, at.sequence, at.head};
  }
  static Sharing sharing(const Shape& shape) { return {.heads = shape.cols() == 1, .positions = true}; }
  static void check(const Shape& shape, const MaskExtent& extent) {
    const Index rows = checked_rows("per_sequence", shape, extent.heads);
    require(rows == extent.sequences, "per_sequence: ", rows, " values for ", extent.sequences, " sequences");
  }
};

struct PerOffset : ColumnPerHead {
  static constexpr const char* name = "per_offset";
  static constexpr Varies varies = Varies::by_offset;
  static MASKATTN_INLINE FourAxes locate(const Shape& shape, const Site& at) {
    const Index last = shape.padded()[row_slot] - 1;
    return {0, 0, std::min(std::max<Index>(last / 2 + at.query - at.key, 0), last), at.head};
  }
  static Sharing sharing(const Shape& shape) { return {true, shape.cols() == 1, true}; }
  static void check(const Shape& shape, const MaskExtent& extent) {
    const Index rows = checked_rows("per_offset", shape, extent.heads);
    require(rows % 2 == 1, "per_offset: ", rows, " values, but offsets from -reach to reach need an odd number");
  }
};

struct PerHead : AsGiven {
  static constexpr const char* name = "per_head";
  static constexpr Varies varies = Varies::never;
  static MASKATTN_INLINE FourAxes locate(const Shape& /*shape*/, const Site& at) { return {0, 0, 0, at.head}; }
  static Sharing sharing(const Shape& shape) { return {true, shape.cols() == 1, true}; }
  static void check(const Shape& shape, const MaskExtent& extent) {
    require(shape.rows() == 1 && (shape.cols() == 1 || shape.cols() == extent.heads), "per_head: the shape is ", shape,
            ", but there are ", extent.heads, " heads");
  }
};

/// Shapes that broadcast to [sequences, heads, queries, keys], with one element for each square block of pairs.
struct OfPairs : AsGiven {
  static constexpr Varies varies = Varies::by_pair;

  static void check_grid(const char* leaf, const char* unit, const Shape& shape, const MaskExtent& extent,
                         Index block) {
    const Shape full{extent.sequences, extent.heads, ceil_div(extent.queries, block), ceil_div(extent.keys, block)};
    for (int i = 0; i < full.rank(); ++i) {
      const Index size = last_four(shape.padded())[i];
      const bool spare = extent.growing && i != 1 && size > full[i];
      require(shape.rank() <= full.rank() && (size == 1 || size == full[i] || spare), leaf, ": the shape ", shape,
              " does not broadcast to [sequences, heads, ", unit, "] = ", full);
    }
  }
};

struct PerPair : OfPairs {
  static constexpr const char* name = "per_pair";
  static MASKATTN_INLINE FourAxes locate(const Shape& /*shape*/, const Site& at) {
    return {at.sequence, at.head, at.query_index, at.key};
  }
  static Sharing sharing(const Shape& shape) {
    const FourAxes sizes = last_four(shape.padded());
    return {sizes[0] == 1, sizes[1] == 1, sizes[2] == 1 && sizes[3] == 1};
  }
  static void check(const Shape& shape, const MaskExtent& extent) {
    check_grid("per_pair", "queries, keys", shape, extent, 1);
  }
};

struct PerBlock : OfPairs {
  static constexpr const char* name = "per_block";
  Index size;

  MASKATTN_INLINE FourAxes locate(const Shape& /*shape*/, const Site& at) const {
    return {at.sequence, at.head, at.query_index / size, at.key / size};
  }
  static Sharing sharing(const Shape& shape) {
    const FourAxes sizes = last_four(shape.padded());
    return {sizes[0] == 1, sizes[1] == 1, true};
  }
  void check(const Shape& shape, const MaskExtent& extent) const {
    check_grid("per_block", "blocks of queries, blocks of keys", shape, extent, size);
  }
};

/// The table of a `lookup`, which chooses the row itself.
struct TableRows : ColumnPerHead {
  static constexpr Varies varies = Varies::never;
  Index rows = 0;  ///< How many it must have, or 0 for any number.

  static Sharing sharing(const Shape& shape) { return {true, shape.cols() == 1, true}; }
  void check(const Shape& shape, const MaskExtent& extent) const {
    require(checked_rows("lookup", shape, extent.heads) > 0, "lookup: the table is empty");
    require(rows == 0 || shape[0] == rows, "attention: the mask's table has ", shape[0], " rows, but its window has ",
            rows, " offsets");
  }
};

}  // namespace maskattn::detail
