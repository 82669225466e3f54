// The places at which a mask is evaluated: one (head, query, key) triple, or a rectangle of them.
#pragma once

#include <limits>

#include "maskattn/core/attributes.hpp"
#include "maskattn/core/shape.hpp"

namespace maskattn::detail {

struct Site {
  Index sequence = 0;
  Index head = 0;
  Index query = 0;        ///< The position t.
  Index key = 0;          ///< The position s.
  Index length = 0;       ///< The number of keys, or t + 1 in causal attention.
  Index query_index = 0;  ///< Which of its sequence's queries this is. Less than t if they continue earlier keys.
  Index query_row = 0;    ///< Rows of the packed batch.
  Index key_row = 0;
};

/// `queries` x `keys` sites of one sequence and head.
struct Region {
  Site first{};
  Index queries = 0;
  Index keys = 0;
  bool causal = false;
  /// A bound on the magnitude of its scores, for a mask that reads them. A part of the region has none.
  float largest_score = std::numeric_limits<float>::infinity();
  const Index* key_rows = nullptr;  ///< The row of each key, if they are scattered over a KV cache.
  Index most_read = 4096;           ///< The most tensor elements to read for bounds; bisection reads them again.

  MASKATTN_INLINE Site at(Index i, Index j) const {
    Site site = first;
    site.query += i;
    site.query_index += i;
    site.query_row += i;
    site.key += j;
    site.key_row = key_rows != nullptr ? key_rows[j] : site.key_row + j;
    if (causal) site.length = site.query + 1;
    return site;
  }

  MASKATTN_INLINE Region part(Index i, Index j, Index height, Index width) const {
    return {.first = at(i, j),
            .queries = height,
            .keys = width,
            .causal = causal,
            .key_rows = key_rows != nullptr ? key_rows + j : nullptr,
            .most_read = most_read};
  }
};

/// What a leaf's value depends on within a region, which tells a kernel how many distinct values to load.
enum class Varies { never, by_query, by_key, by_offset, by_pair };

/// A region's distinct values of a leaf are numbered from 0. Offsets rise with their number; pairs go key by key.
MASKATTN_INLINE Index distinct_sites(Varies varies, const Region& region) {
  switch (varies) {
    case Varies::by_query:
      return region.queries;
    case Varies::by_key:
      return region.keys;
    case Varies::by_offset:
      return region.queries + region.keys - 1;
    case Varies::by_pair:
      return region.queries * region.keys;
    default:
      return 1;
  }
}

MASKATTN_INLINE Site distinct_site(Varies varies, const Region& region, Index n) {
  switch (varies) {
    case Varies::by_query:
      return region.at(n, 0);
    case Varies::by_key:
      return region.at(0, n);
    case Varies::by_offset:
      return region.at(n - (region.keys - 1), 0);  // only t - s matters, so t may leave the region
    case Varies::by_pair:
      return region.at(n % region.queries, n / region.queries);
    default:
      return region.first;
  }
}

/// The sizes of one attention call, against which a mask's tensors are checked.
struct MaskExtent {
  Index sequences = 0;
  Index heads = 0;
  Index query_rows = 0;
  Index key_rows = 0;
  Index queries = 0;  ///< In the longest sequence.
  Index keys = 0;
  bool growing = false;  ///< Decoding: later steps will reach further.
};

}  // namespace maskattn::detail
