// A step of decoding: each query is alone, and reads its keys through a table of rows.
#pragma once

#include "maskattn/backend/cpu/few_queries.hpp"
#include "maskattn/backend/regions.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

template <class S>
Region step_region(const StepArguments<S>& call, Index query, Index head) {
  return lone_region(call, query, head, call.table->sequences[query], call.table->of(query));
}

/// q, k and v are packed rows with adjacent columns.
template <class S, class M>
void attend_step(const StepArguments<S>& call, const M& mask) {
  PoolVector<Region> queries(call.q.rows);
  for (Index i = 0; i < call.q.rows; ++i) queries[i] = step_region(call, i, 0);
  attend_few<S>(call, queries, call.y, LoneMaskOf<S, M>(mask), call.bf16);
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
