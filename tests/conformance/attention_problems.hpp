// Ways to write down or draw a call of attention.
#pragma once

#include <vector>

#include "conformance/checks.hpp"

namespace conformance {

inline AttentionProblem self_attention(Mask mask, const Sequences& sequences, Index heads = 2) {
  return {.mask = mask, .options = {.heads = heads, .sequences = sequences, .key_sequences = sequences}};
}

inline AttentionProblem dense_bias(int shared_axes, const Sequences& sequences, Index heads = 2) {
  AttentionProblem p = self_attention(Mask::dense_bias, sequences, heads);
  p.shared_axes = shared_axes;
  return p;
}

/// Any options, layout and storage, with sizes at the edges of tiles. Every third has more or fewer keys than queries.
inline AttentionProblem draw_attention(Mask mask, int trial) {
  const Choices pick(trial);
  const auto rank = static_cast<int>(pick(8, {2, 2, 3, 4, 4}));
  std::vector<Index> queries(pick(0, {1, 1, 2, 3}));
  std::vector<Index> keys(queries.size());
  for (int i = 0; i < std::ssize(queries); ++i) {
    const int own = rank == 2 ? i : 0;
    queries[i] = pick(20 + own, {0, 1, 2, 3, 17, 32, 63, 64, 65, 140});
    keys[i] = trial % 3 == 0 ? pick(30 + own, {0, 1, 5, 63, 65, 200}) : queries[i];
  }
  const Index key_heads = pick(1, {1, 2});
  return {.mask = mask,
          .options = {.heads = key_heads * pick(9, {1, 1, 2, 3}),
                      .sequences = queries,
                      .key_sequences = keys,
                      .causal = pick.flip(2),
                      .align = pick.flip(3) ? Align::start : Align::end,
                      .scale = pick(10, {0, 0, 1}) == 1 ? std::optional(-0.125) : std::nullopt,
                      .dropout = {pick(4, {0, 0, 1}) == 1 ? 0.3 : 0, pick.rng},
                      .key_heads = key_heads,
                      .layout = pick.flip(11) ? Layout::bthd : Layout::bhtd},
          .dk = pick(5, {1, 7, 16, 48, 80}),
          .dv = pick(6, {1, 7, 16, 48, 80}),
          .storage = pick.storage(7),
          .rank = rank};
}

}  // namespace conformance
