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

/// One of a mask's tensors, evaluated, and the way of its gradient.
template <Backend B>
struct HeldTensor {
  Var<B> source;
  Tensor<B> destination{};  ///< From `with_gradient`.
  Tensor<B> gradient{};     ///< What the kernel adds to, during the backward pass.

  /// Each leaf gets a tensor to itself, since one variable may be two leaves. `taken` are the destinations so far.
  void open_gradient(PoolVector<const void*>& taken) {
    if (source.tracked()) gradient = Tensor<B>::zeros(source.shape());
    if (!destination.defined()) return;
    const auto view = destination.view();
    destination.assign(0);
    const bool direct = view.contiguous() && std::ranges::count(taken, view.data()) == 0;
    gradient = direct ? std::exchange(destination, {}) : Tensor<B>::zeros(view.shape());
    taken.push_back(view.data());
  }

  void deliver_gradient() {
    if (source.tracked()) gradient_of(source)->absorb(gradient);
    if (!destination.defined()) return;
    B::template evaluate<Reduce::sum>({destination.mutable_view(), Write::add}, gradient.shape(), bind<B>(gradient));
  }
};

/// A `MaskOperand` whose source has been evaluated.
template <class Rule, Backend B, Kind K>
struct HeldOperand : HeldTensor<B> {
  static constexpr Kind kind = K;
  static constexpr Varies varies = Rule::varies;
  Rule rule;
};

template <Backend B, class M>
auto hold(const M& mask) {
  return map_operands(mask, []<class Rule, class Source>(const MaskOperand<Rule, Source>& leaf) {
    static_assert(std::same_as<BackendOf<Source>, B>, "a mask's tensors must be on the backend of q");
    using Held = HeldOperand<Rule, B, MaskOperand<Rule, Source>::kind>;
    if constexpr (std::same_as<Source, WithGradient<B>>) {
      return Held{{leaf.source.values, leaf.source.gradient}, leaf.rule};
    } else {
      for_each_leaf(leaf.source, []<class Leaf>(const Leaf& /*part*/) {
        static_assert(!std::same_as<Leaf, WithGradient<B>>,
                      "with_gradient must stand directly in a leaf: write exp(per_head(u)), not per_head(exp(u))");
      });
      return Held{{leaf.source}, leaf.rule};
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

/// Calls `kernel(bound mask)`, and delivers the gradients that it adds up.
template <class Held, class Kernel>
void with_mask_gradients(Held mask, const Kernel& kernel) {
  PoolVector<const void*> taken;
  for_each_operand(mask, [&](auto& leaf) { leaf.open_gradient(taken); });
  kernel(bind_mask(mask));
  for_each_operand(mask, [](auto& leaf) { leaf.deliver_gradient(); });
}

}  // namespace detail
}  // namespace maskattn
