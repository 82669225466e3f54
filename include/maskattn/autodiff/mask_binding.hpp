// Carries a mask from the formula that a user wrote to the tree of views that a kernel receives, and its gradients
// back.
#pragma once

#include <algorithm>
#include <utility>

#include "maskattn/autodiff/var.hpp"
#include "maskattn/mask/lookup.hpp"

namespace maskattn {

/// What `with_gradient` returns.
template <Backend B>
struct WithGradient {
  using backend_type = B;
  static constexpr detail::Kind kind{.domain = detail::Domain::tensor, .differentiable = true};
  Tensor<B> values;
  Tensor<B> gradient;
};

/// A mask's tensor whose gradient is wanted without a tape, as in `per_offset(with_gradient(p, dp))`. The backward pass
/// overwrites `gradient`. It must stand directly in a leaf: write `exp(per_head(...))`, not `per_head(exp(...))`.
template <Backend B>
WithGradient<B> with_gradient(Tensor<B> values, Tensor<B> gradient) {
  detail::require(values.shape() == gradient.shape(), "with_gradient: the values have shape ", values.shape(),
                  " but the gradient ", gradient.shape());
  detail::require(values.size() == 0 || values.view().data() != gradient.view().data(),
                  "with_gradient: the gradient needs memory of its own, but shares it with the values");
  return {std::move(values), std::move(gradient)};
}

namespace detail {

/// A `MaskOperand` whose source has been evaluated.
template <class Rule, Backend B, Kind K>
struct HeldOperand {
  static constexpr Kind kind = K;
  static constexpr Varies varies = Rule::varies;

  Rule rule;
  Var<B> source;
  Tensor<B> destination{};  ///< From `with_gradient`.
  Tensor<B> gradient{};     ///< What the kernel adds to, during the backward pass.
};

template <Backend B, class M>
auto hold(const M& mask) {
  return map_operands(mask, []<class Rule, class Source>(const MaskOperand<Rule, Source>& leaf) {
    static_assert(std::same_as<BackendOf<Source>, B>, "a mask's tensors must be on the backend of q");
    using Held = HeldOperand<Rule, B, MaskOperand<Rule, Source>::kind>;
    if constexpr (std::same_as<Source, WithGradient<B>>) {
      return Held{leaf.rule, leaf.source.values, leaf.source.gradient};
    } else {
      for_each_leaf(leaf.source, []<class Leaf>(const Leaf& /*part*/) {
        static_assert(!std::same_as<Leaf, WithGradient<B>>,
                      "with_gradient must stand directly in a leaf: write exp(per_head(u)), not per_head(exp(u))");
      });
      return Held{leaf.rule, leaf.source};
    }
  });
}

template <class Held>
void check_operands(const Held& mask, const MaskExtent& extent) {
  for_each_operand(mask, [&](const auto& leaf) { leaf.rule.check(leaf.source.shape(), extent); });
}

template <class Held>
auto bind_mask(const Held& mask) {
  return map_operands(mask, []<class Rule, class B, Kind K>(const HeldOperand<Rule, B, K>& leaf) {
    BoundOperand<Rule, typename B::Scalar, K> bound{.values = Rule::arranged(leaf.source.view()), .rule = leaf.rule};
    if (leaf.gradient.defined()) bound.gradient = Rule::arranged(Tensor<B>(leaf.gradient).mutable_view());
    return bound;
  });
}

/// Calls `kernel(bound mask)`, and delivers the gradients that it adds up. Each leaf has a tensor to itself meanwhile,
/// since one variable may be two leaves of the mask.
template <Backend B, class Held, class Kernel>
void with_mask_gradients(Held mask, const Kernel& kernel) {
  PoolVector<const void*> taken;
  for_each_operand(mask, [&](auto& leaf) {
    if (leaf.source.tracked()) leaf.gradient = Tensor<B>::zeros(leaf.source.shape());
    if (!leaf.destination.defined()) return;
    leaf.destination.assign(0);
    const auto view = leaf.destination.view();
    const bool direct = view.contiguous() && std::ranges::count(taken, view.data()) == 0;
    leaf.gradient = direct ? std::exchange(leaf.destination, {}) : Tensor<B>::zeros(view.shape());
    taken.push_back(view.data());
  });
  kernel(bind_mask(mask));
  for_each_operand(mask, [&](auto& leaf) {
    if (leaf.destination.defined()) leaf.destination += leaf.gradient;
    if (leaf.source.tracked()) gradient_of(leaf.source)->absorb(leaf.gradient);
  });
}

}  // namespace detail
}  // namespace maskattn
