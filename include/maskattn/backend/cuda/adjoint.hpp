// The backward pass of an element-wise expression, with a thread for each element.
#pragma once

#include "maskattn/backend/cuda/statement.hpp"

namespace maskattn::detail::gpu {

template <class E>
struct AdjointKernel : KernelByThread {
  View<const float> gradient;
  Shape shape;
  E tree;

  MASKATTN_DEVICE void operator()() const {
    if (item() >= shape.size()) return;
    const AtElement at{unravel(item(), shape.padded())};
    auto leaves = by_element(tree);
    backpropagate(leaves, at, gradient[at.index]);
  }
};

/// A broadcast leaf's gradient goes to a temporary, which is then reduced. Atomics would not be deterministic.
template <class E>
void differentiate(const View<const float>& gradient, const Shape& shape, E tree) {
  if (shape.size() == 0) return;
  PoolVector<std::pair<Output<float>, Memory<float>>> sums;
  for_each_leaf(tree, [&](auto& leaf) {
    if (!leaf.gradient.wanted() || leaf.gradient.view.shape().size() == shape.size()) return;
    sums.emplace_back(leaf.gradient, allocate<float>(shape.size()));
    leaf.gradient = {{sums.back().second.get(), shape}, Write::assign};
  });
  launch("an adjoint", KernelByThread::blocks_for(shape.size()), AdjointKernel<E>{{}, gradient, shape, tree});
  for (const auto& [out, terms] : sums) evaluate(out, shape, Values{{terms.get(), shape}});
}

}  // namespace maskattn::detail::gpu
