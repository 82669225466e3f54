// Attention of lone queries over stored rows: one step of decoding, or one frame of a stream.
#pragma once

#include <array>

#include "maskattn/attention/attention.hpp"

namespace maskattn::detail {

/// Where the queries of a step stand, and what they see.
struct StepPlace {
  const KeyTable& table;
  Index sequences;
  Index position;
  Index keys;           ///< In the longest sequence, whether or not they are still stored.
  Index first_key = 0;  ///< The position of each query's first row in the table.
  bool bf16 = false;    ///< k and v are as the backend's `pack_bf16` writes them.
};

inline void check_lone_queries(const Shape& q, const KeyTable& table) {
  const Index queries = std::ssize(table.sequences);
  require(q.rank() == 2 && q.rows() == queries, "attention: in a step, q has shape ", q, ", not [", queries,
          ", columns]");
}

/// A step has no adjoint and no dropout. `who` is the stream or the cache.
template <Backend B>
void require_inference(const char* who, const Var<B>& q, const Var<B>& k, const Var<B>& v, const HeldMask<B>& mask,
                       const AttentionOptions& options) {
  bool tracked = q.tracked() || k.tracked() || v.tracked();
  for (const HeldTensor<B>& leaf : mask.tensors) tracked = tracked || leaf.source.tracked();
  require(!tracked, who,
          ": a step records nothing, so a tape's variable would get no gradient; train on whole sequences");
  require(!options.dropout.active(), who, ": a step has no dropout on its weights; train on whole sequences");
}

template <Backend B, class M>
HeldMask<B> hold_for_step(const M& mask) {
  return hold<B>(mask, {.step = KernelsOf<B, M>::step});
}

template <Backend B>
Var<B> attention_step(const Tensor<B>& q, const Tensor<B>& k, const Tensor<B>& v, const HeldMask<B>& mask,
                      const AttentionOptions& options, const StepPlace& place) {
  check_lone_queries(q.shape(), place.table);
  const std::array rows{in_rows(q), in_rows(k), in_rows(v)};
  const auto unpacked = [&](const Tensor<B>& x) { return place.bf16 ? x.shape().with(-1, 2 * x.cols()) : x.shape(); };
  const AttentionSizes sizes(q.shape(), unpacked(k), unpacked(v), options);
  auto inputs = sizes.inputs(rows[0].view(), rows[1].view(), rows[2].view(), options);
  inputs.denominator = mask.denominator(sizes.heads());
  if (mask.lse != nullptr) {
    mask.lse->statistics = Tensor<B>::empty({2, sizes.heads(), q.rows()});
    inputs.statistics = to_write(mask.lse->statistics).data();
  }
  mask.check(mask, {place.sequences, options.heads, q.rows(), k.rows(), place.position + 1, place.keys, true});
  auto y = Tensor<B>::empty(sizes.output());
  mask.kernels.step(mask,
                    {inputs, &place.table, place.position, sizes.query_side(to_write(y)), place.first_key, place.bf16});
  return y;
}

/// `best_keys` among the rows of k that `table` lists for each query.
template <Backend B>
Tensor<B> best_keys_step(const Tensor<B>& q, const Tensor<B>& k, const AttentionOptions& options,
                         const KeyTable& table) {
  check_lone_queries(q.shape(), table);
  const Tensor<B> queries = in_rows(q);
  const Tensor<B> keys = in_rows(k);
  const AttentionSizes sizes(q.shape(), k.shape(), k.shape(), options);
  const auto inputs = sizes.inputs(queries.view(), keys.view(), keys.view(), options);
  auto best = Tensor<B>::empty({q.rows(), sizes.heads()});
  B::best_keys_step({inputs, &table, 0, sizes.query_side(to_write(best))});
  return best;
}

}  // namespace maskattn::detail
