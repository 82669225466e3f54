// Where the queries and keys of an attention call stand, which every backend must agree on.
#pragma once

#include <algorithm>
#include <span>

#include "maskattn/backend/arguments.hpp"

namespace maskattn::detail {

/// All queries and keys of one sequence and head. `call` is `AttentionArguments`, or a device's copy of them.
template <class Call>
MASKATTN_INLINE Region whole_region(const Call& call, Index sequence, Index head) {
  const Index queries = call.queries.length(sequence);
  const Index keys = call.keys.length(sequence);
  const Site first{.sequence = sequence,
                   .head = head,
                   .query = call.align == Align::end ? keys - queries : 0,
                   .length = keys,
                   .query_row = call.queries.offset(sequence),
                   .key_row = call.keys.offset(sequence)};
  return Region{first, queries, keys, call.causal}.part(0, 0, queries, keys);
}

/// How many of a region's keys its last query may see.
inline Index keys_in_sight(const Region& region) {
  if (!region.causal) return region.keys;
  return std::clamp<Index>(region.first.query + region.queries - region.first.key, 0, region.keys);
}

/// One query of a decoding step, with its entries of the `KeyTable`.
template <class S>
MASKATTN_INLINE Region lone_region(const StepArguments<S>& call, Index query, Index head, Index sequence,
                                   std::span<const Index> rows) {
  const Site first{.sequence = sequence,
                   .head = head,
                   .query = call.position,
                   .key = call.first_key,
                   .length = call.causal ? call.position + 1 : std::ssize(rows),
                   .query_index = call.position,
                   .query_row = query};
  return {.first = first, .queries = 1, .keys = std::ssize(rows), .causal = call.causal, .key_rows = rows.data()};
}

}  // namespace maskattn::detail
