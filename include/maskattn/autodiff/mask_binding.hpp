// Carries a mask from the formula that a user wrote to the tree of views that a kernel receives.
#pragma once

#include "maskattn/autodiff/var.hpp"
#include "maskattn/mask/operands.hpp"

namespace maskattn::detail {

/// A `MaskOperand` whose source has been evaluated.
template <class Rule, Backend B, Kind K>
struct HeldOperand {
  using Indexing = Rule;
  static constexpr Kind kind = K;
  Var<B> source;
  Tensor<B> gradient{};  ///< During the backward pass.
};

template <class M, class Visit>
void for_each_operand(M& mask, const Visit& visit) {
  for_each_leaf(mask, [&]<class Leaf>(Leaf& leaf) {
    if constexpr (ReadsTensor<Leaf>) visit(leaf);
  });
}

template <class M, class F>
auto map_operands(const M& mask, const F& f) {
  return map_leaves(mask, [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (ReadsTensor<Leaf>) {
      return f(leaf);
    } else {
      return leaf;
    }
  });
}

template <Backend B, class M>
auto hold(const M& mask) {
  return map_operands(mask, []<class Leaf>(const Leaf& leaf) {
    static_assert(std::same_as<BackendOf<decltype(leaf.source)>, B>, "a mask's tensors must be on the backend of q");
    return HeldOperand<typename Leaf::Indexing, B, Leaf::kind>{leaf.source};
  });
}

template <class Held>
void check_operands(const Held& mask, const MaskExtent& extent) {
  for_each_operand(mask, [&]<class Leaf>(const Leaf& leaf) { Leaf::Indexing::check(leaf.source.shape(), extent); });
}

template <class Held>
auto bind_mask(const Held& mask) {
  return map_operands(mask, []<class Rule, class B, Kind K>(const HeldOperand<Rule, B, K>& leaf) {
    BoundOperand<Rule, typename B::Scalar, K> bound{leaf.source.view()};
    if (leaf.gradient.defined()) bound.gradient = Tensor<B>(leaf.gradient).mutable_view();
    return bound;
  });
}

}  // namespace maskattn::detail
