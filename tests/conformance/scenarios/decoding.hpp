// The output of `attend`, computed one position at a time through a cache whose hypotheses fork, end and reorder.
#pragma once

#include <algorithm>
#include <maskattn/attention/cache.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "conformance/scenarios/variables.hpp"

namespace conformance {

/// Draws the same numbers as `Variables`, but hands out only the rows that one step is given.
template <Backend B>
struct StepVariables {
  using backend_type = B;
  using Options = typename Variables<B>::Options;

  std::vector<Index> rows;  ///< For each hypothesis, its row in the whole pass.
  bool keys_grow = false;   ///< As in self-attention. Cross-attention has all its keys from the start.
  Index count = 0;

  Var<B> operator()(const std::string& /*name*/, const Shape& shape) { return noise<B>(shape, Rng(count++)); }

  Var<B> of_queries(const std::string& /*name*/, const Shape& shape, const Options& options = {}) {
    const Rng rng(count++);
    const Index width = shape.size() / shape[0];
    return Tensor<B>::generate(shape.with(0, std::ssize(rows)),
                               [&](Index i) { return options.size * drawn(rng, rows[i / width] * width + i % width); });
  }

  Var<B> of_keys(const std::string& name, const Shape& shape) {
    return keys_grow ? of_queries(name, shape) : (*this)(name, shape);
  }
};

/// The sentence of each hypothesis at a position: those that are long enough, in a drawn order, and at times one twice.
inline std::vector<Index> hypotheses_at(Index position, const Sequences& sentences) {
  std::vector<Index> live;
  for (Index i = 0; i < sentences.count(); ++i) {
    if (position < sentences.length(i)) live.push_back(i);
  }
  if (position % 3 == 1) live.push_back(live.front());
  Rng(position).shuffle(live);
  return live;
}

/// A causal problem attends to its own past, and any other to its source. The rows must be packed.
template <Backend B, class MaskRecipe>
Numbers decode(const AttentionProblem& p) {
  const AttentionOptions& o = p.options;
  const Index width = o.heads * p.dv;
  Numbers y(p.queries() * width);
  KeyValueCache<B> cache(o.key_sequences);
  std::vector<Index> before(o.sequences.count());
  std::iota(before.begin(), before.end(), 0);

  for (Index position = 0; position < o.sequences.longest(); ++position) {
    const std::vector<Index> now = hypotheses_at(position, o.sequences);
    std::vector<Index> parents;
    StepVariables<B> fresh{{}, o.causal};
    for (const Index sentence : now) {
      parents.push_back(std::ranges::find(before, sentence) - before.begin());
      fresh.rows.push_back(o.sequences.offset(sentence) + position);
    }
    cache.advance(parents);
    before = now;

    const Var<B> q = fresh.of_queries("q", p.q_shape());
    const Var<B> k = fresh.of_keys("k", p.k_shape());
    const Var<B> v = fresh.of_keys("v", p.v_shape());
    const auto mask = MaskRecipe::make(fresh, p);
    const Var<B> step =
        o.causal ? cache.attend_to_past(&p, q, k, v, mask, o) : cache.attend_to_source(q, k, v, mask, o);
    const Numbers found = numbers(step.value());
    for (Index i = 0; i < std::ssize(found); ++i) y[fresh.rows[i / width] * width + i % width] = found[i];
  }
  return y;
}

}  // namespace conformance
