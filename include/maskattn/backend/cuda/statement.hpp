// Fused element-wise kernels: a whole expression in one launch, reduced in a fixed order if its output is smaller.
#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "maskattn/backend/arguments.hpp"
#include "maskattn/backend/cuda/memory.hpp"
#include "maskattn/backend/cuda/threads.hpp"
#include "maskattn/expr/arithmetic.hpp"

namespace maskattn::detail::gpu {

/// A leaf that wants no gradient, for the statements that kernels make for themselves.
using Values = BoundTensor<float, Kind{Domain::tensor}>;

struct AtElement {
  using Lane = ScalarLane<float>;
  Axes index;
};

template <class Leaf>
struct ElementLeaf {
  static constexpr Kind kind = Leaf::kind;
  const Leaf& leaf;

  MASKATTN_INLINE AtElement::Lane load(const AtElement& at) const { return leaf.values[at.index]; }
  MASKATTN_INLINE void accumulate(const AtElement& at, AtElement::Lane g) const {
    if (!leaf.gradient.wanted()) return;
    float& to = leaf.gradient.view[at.index];
    to = leaf.gradient.write == Write::add ? to + g.number : g.number;
  }
};

template <class E>
MASKATTN_DEVICE auto by_element(const E& tree) {
  return map_leaves(tree, []<class Leaf>(const Leaf& leaf) { return ElementLeaf<Leaf>{leaf}; });
}

/// Converts the flat index n of a row-major box to coordinates. Axes of size one keep their value from `at`.
MASKATTN_DEVICE Axes unravel(Index n, const Axes& sizes, Axes at = {}) {
  MASKATTN_UNROLL for (int axis = max_rank - 1; axis >= 0; --axis) {
    if (sizes[axis] == 1) continue;
    const Index rest = n < sizes[axis] ? 0 : n / sizes[axis];
    at[axis] = n - rest * sizes[axis];
    n = rest;
  }
  return at;
}

/// How a statement is divided among threads. Each output is a sum of terms, often of just one. A block gives each
/// output `slices` threads. If those are too few, `parts` blocks each write a partial sum for a second pass.
struct ReductionPlan {
  static constexpr Index most_terms = 16;  ///< For one thread.

  Axes kept{};
  Axes summed{};
  Index outputs = 0;
  Index terms = 0;
  bool terms_adjacent = false;  ///< Whether neighbouring threads share an output, chosen to coalesce reads.
  int slices = 1;
  Index parts = 1;

  ReductionPlan(const Shape& shape, const Shape& result) : kept(result.padded()) {
    if (shape.size() == 0) return;
    for (int axis = 0; axis < max_rank; ++axis) {
      summed[axis] = shape.padded()[axis] / kept[axis];
      if (shape.padded()[axis] > 1) terms_adjacent = summed[axis] > 1;
    }
    outputs = result.size();
    terms = shape.size() / outputs;
    const auto power = [](Index n, Index most) {
      return static_cast<int>(std::bit_ceil<std::size_t>(std::min(n, most)));
    };
    const int most_slices = Kernel::threads / (terms_adjacent ? 1 : power(outputs, warp_size));
    slices = power(ceil_div(terms, most_terms), most_slices);
    parts = ceil_div(terms, slices * most_terms);
  }

  constexpr int outputs_in_block() const { return Kernel::threads / slices; }
  Index blocks() const { return ceil_div(outputs, outputs_in_block()) * parts; }
};

/// A statement with its place among those of one launch.
template <Reduce R, class E>
struct Job {
  Statement<float, E> statement;
  ReductionPlan plan;
  Index first_block;
  Index first_partial;

  static MASKATTN_DEVICE float combine(AtElement::Lane a, AtElement::Lane b) {
    using Extreme = std::conditional_t<R == Reduce::max, op::Maximum, op::Minimum>;
    return (R == Reduce::sum ? a + b : Extreme::value(a, b)).number;
  }

  MASKATTN_DEVICE void run(float* partials) const {
    if (statement.gate != nullptr && !std::isfinite(*statement.gate)) return;
    const auto block = static_cast<int>(block_index() - first_block);
    const auto parts = static_cast<int>(plan.parts);
    const int across = plan.outputs_in_block();
    const int slice = plan.terms_adjacent ? thread_index() % plan.slices : thread_index() / across;
    const int slot = plan.terms_adjacent ? thread_index() / plan.slices : thread_index() % across;
    const Index output = Index{block / parts} * across + slot;
    const bool inside = output < plan.outputs;
    const Axes place = unravel(output, plan.kept);

    const Index first = block % parts * ReductionPlan::most_terms * plan.slices;
    const Index last = inside ? std::min(plan.terms, first + ReductionPlan::most_terms * plan.slices) : 0;
    const auto tree = by_element(statement.tree);
    auto total = identity_of<float>(R);
    for (Index term = first + slice; term < last; term += plan.slices) {
      total = combine(total, trace(tree, AtElement{unravel(term, plan.summed, place)}).value);
    }

    float* own = shared_as<float>() + thread_index();
    for (int half = plan.slices / 2; half > 0; half /= 2) {
      if (slice >= half && slice < 2 * half) *own = total;
      sync_block();
      if (slice < half) total = combine(total, own[plan.terms_adjacent ? half : half * across]);
    }
    if (!inside || slice > 0) return;
    if (parts > 1) {
      partials[first_partial + block % parts * plan.outputs + output] = total;
    } else {
      float& to = statement.out.view[place];
      to = statement.out.write == Write::add ? combine(to, total) : total;
    }
  }
};

template <Reduce R, class E>
struct StatementKernel : Kernel {
  static constexpr std::size_t shared_bytes = threads * sizeof(float);
  Job<R, E> job;
  float* partials;

  MASKATTN_DEVICE void operator()() const { job.run(partials); }
};

template <Reduce R, class E>
struct StatementsKernel : Kernel {
  static constexpr std::size_t shared_bytes = threads * sizeof(float);
  const Job<R, E>* jobs;
  int count;
  float* partials;

  MASKATTN_DEVICE void operator()() const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      if (jobs[middle].first_block <= block_index()) {
        low = middle;
      } else {
        high = middle;
      }
    }
    jobs[low].run(partials);
  }
};

/// A single statement is passed in the kernel's arguments. With `Many`, they are uploaded as a table.
template <Reduce R, bool Many, class E>
void evaluate_statements(std::span<const Statement<float, E>> statements) {
  PoolVector<Job<R, E>> jobs;
  Index blocks = 0;
  Index count = 0;
  for (const Statement<float, E>& statement : statements) {
    const ReductionPlan plan(statement.shape, statement.out.view.shape());
    jobs.push_back({statement, plan, blocks, count});
    blocks += plan.blocks();
    if (plan.parts > 1) count += plan.parts * plan.outputs;
  }
  if (blocks == 0) return;
  const Memory<float> partials = count > 0 ? allocate<float>(count) : nullptr;
  if constexpr (Many) {
    const auto table = uploaded(jobs);
    launch("statements", blocks,
           StatementsKernel<R, E>{{}, table.get(), static_cast<int>(jobs.size()), partials.get()});
  } else {
    launch("a statement", blocks, StatementKernel<R, E>{{}, jobs.front(), partials.get()});
  }

  PoolVector<Statement<float, Values>> rest;
  for (const auto& [statement, plan, first_block, first_partial] : jobs) {
    if (plan.parts == 1) continue;
    const View<const float> sums(partials.get() + first_partial, {plan.parts, plan.outputs});
    const View<float> to(statement.out.view.data(), {plan.outputs});
    rest.push_back({{to, statement.out.write}, sums.shape(), {sums}, statement.gate});
  }
  if (!rest.empty()) evaluate_statements<R, Many, Values>(rest);
}

template <Reduce R = Reduce::sum, class E>
void evaluate(const Output<float>& out, const Shape& shape, const E& tree) {
  const Statement<float, E> statement{out, shape, tree};
  evaluate_statements<R, false, E>({&statement, 1});
}

}  // namespace maskattn::detail::gpu
