// The key with the highest score, over whole sequences and in a decoding step.
#pragma once

#include <maskattn/attention/step.hpp>

#include "conformance/scenarios/variables.hpp"

namespace conformance {

/// The step takes all queries at once. Its table lists each one's keys backward, so that they are not where the rows
/// of k alone would put them.
template <Backend B>
Results find_best_keys(const BestKeysProblem& p) {
  const Sequences& keys = p.options.key_sequences;
  detail::KeyTable table;
  for (Index i = 0; i < keys.count(); ++i) {
    for (Index t = 0; t < p.options.sequences.length(i); ++t) {
      for (Index s = keys.length(i); s-- > 0;) table.rows.push_back(keys.offset(i) + s);
      table.offsets.push_back(std::ssize(table.rows));
      table.sequences.push_back(i);
    }
  }
  Store<B> store;
  const Tensor<B> q = store.copy(p.q);
  const Tensor<B> k = store.copy(p.k);
  return {{"whole", numbers(detail::best_keys(q, k, p.options))},
          {"step", numbers(detail::best_keys_step(q, k, p.options, table))}};
}

}  // namespace conformance
