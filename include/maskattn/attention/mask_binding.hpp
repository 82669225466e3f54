// Carries a mask from the formula that a user wrote to the tree of views that a kernel receives, and its gradients
// back. In between it is a `HeldMask`, of one type for all formulas, so the code around the kernels is compiled once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include "maskattn/attention/mask_values.hpp"
#include "maskattn/attention/sink.hpp"
#include "maskattn/autodiff/var.hpp"
#include "maskattn/mask/denominator.hpp"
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
  detail::require(!detail::overlap(detail::footprint(values), detail::footprint(gradient)),
                  "with_gradient: the gradient needs memory of its own, but shares it with the values");
  return {std::move(values), std::move(gradient)};
}

namespace detail {

/// One of a mask's tensors, evaluated, and where its gradient goes.
template <Backend B>
struct HeldTensor {
  Var<B> source;
  bool per_key = false;     ///< Then a cache or a stream must keep its rows.
  Tensor<B> destination{};  ///< From `with_gradient`.
  Tensor<B> gradient{};     ///< What the kernel adds to, during the backward pass.
};

template <Backend B>
struct HeldMask;

/// A backend's kernels for one formula. A caller names only those that it needs, so that no others are compiled.
template <Backend B, class S = typename B::Scalar>
struct MaskKernels {
  void (*forward)(const HeldMask<B>&, const AttentionArguments<S>&) = nullptr;
  void (*backward)(const HeldMask<B>&, const AttentionArguments<S>&, const AttentionGradients<S>&) = nullptr;
  void (*weights)(const HeldMask<B>&, const AttentionArguments<S>&) = nullptr;
  void (*step)(const HeldMask<B>&, const StepArguments<S>&) = nullptr;
};

/// What passes between a call and the log-sum-exp that is made from it.
template <Backend B>
struct LseLink {
  Tensor<B> statistics{};  ///< As the kernel writes them.
  Tensor<B> gradient{};    ///< [heads, queries], if the log-sum-exp has one.
};

template <Backend B>
struct HeldMask {
  MaskKernels<B> kernels;
  void (*check)(const HeldMask&, const MaskExtent&);  ///< Throws if a tensor's shape does not fit the call.
  PoolVector<std::byte> formula;                      ///< The kernels' tree, whose views are still empty.
  PoolVector<HeldTensor<B>> tensors{};  ///< For those views, from left to right. A sink's logits come last.
  bool divides = true;                  ///< False for `mask::unnormalized`.
  /// Null without a sink.
  void (*differentiate_sink)(const Tensor<B>& gradient, const Tensor<B>& logits, const BackwardInputs<B>&) = nullptr;
  std::shared_ptr<LseLink<B>> lse{};  ///< If the caller wants the log-sum-exp.

  Denominator<typename B::Scalar> denominator(Index heads) const {
    if (differentiate_sink == nullptr) return {.divides = divides};
    const auto logits = tensors.back().source.view();
    require(logits.shape().rows() == 1 && (logits.shape().cols() == 1 || logits.shape().cols() == heads),
            "mask::sink: the shape is ", logits.shape(), ", but there are ", heads, " heads");
    return {logits.data(), logits.col_stride()};
  }
};

/// A leaf without a tensor that limits the sizes of a call, as a grid does.
template <class Leaf>
concept LimitsExtent = requires(const Leaf& leaf, const MaskExtent& extent) { leaf.check(extent); };

template <class M>
void check_limits(const M& formula, const MaskExtent& extent) {
  for_each_leaf(formula, [&]<class Leaf>([[maybe_unused]] const Leaf& leaf) {
    if constexpr (LimitsExtent<Leaf>) leaf.check(extent);
  });
}

/// The kernels of the formula whose tree of views has the type `Bound`.
template <Backend B, class Bound, class S = typename B::Scalar>
struct FusedMask {
  static_assert(std::is_trivially_copyable_v<Bound>);

  static void check(const HeldMask<B>& mask, const MaskExtent& extent);
  static void forward(const HeldMask<B>& mask, const AttentionArguments<S>& call);
  static void backward(const HeldMask<B>& mask, const AttentionArguments<S>& call, const AttentionGradients<S>& d);
  static void weights(const HeldMask<B>& mask, const AttentionArguments<S>& call);
  static void step(const HeldMask<B>& mask, const StepArguments<S>& call);

  /// Valid while `mask` is.
  static Bound bind(const HeldMask<B>& mask) {
    Bound bound = formula(mask);
    auto tensor = mask.tensors.begin();
    for_each_operand(bound, [&](auto& leaf) {
      leaf.values = leaf.rule.arranged(tensor->source.view());
      if (tensor->gradient.defined()) leaf.gradient = leaf.rule.arranged(Tensor<B>(tensor->gradient).mutable_view());
      ++tensor;
    });
    return bound;
  }

 private:
  static const Bound& formula(const HeldMask<B>& mask) { return *reinterpret_cast<const Bound*>(mask.formula.data()); }
};

template <Backend B, class Bound, class S>
void FusedMask<B, Bound, S>::check(const HeldMask<B>& mask, const MaskExtent& extent) {
  auto tensor = mask.tensors.begin();
  for_each_operand(formula(mask), [&](const auto& leaf) { leaf.rule.check(tensor++->source.shape(), extent); });
  check_limits(formula(mask), extent);
}

template <Backend B, class Bound, class S>
void FusedMask<B, Bound, S>::forward(const HeldMask<B>& mask, const AttentionArguments<S>& call) {
  B::attention(call, with_values_checked<B>(bind(mask), call));
}

template <Backend B, class Bound, class S>
void FusedMask<B, Bound, S>::backward(const HeldMask<B>& mask, const AttentionArguments<S>& call,
                                      const AttentionGradients<S>& d) {
  B::attention_backward(call, bind(mask), d);
}

template <Backend B, class Bound, class S>
void FusedMask<B, Bound, S>::weights(const HeldMask<B>& mask, const AttentionArguments<S>& call) {
  B::attention_weights(call, with_values_checked<B>(bind(mask), call));
}

template <Backend B, class Bound, class S>
void FusedMask<B, Bound, S>::step(const HeldMask<B>& mask, const StepArguments<S>& call) {
  B::attention_step(call, with_values_checked<B>(bind(mask), call));
}

template <Backend B, class M>
auto with_empty_views(const M& mask) {
  return lowered(
      map_operands(without_denominator(mask), []<class Rule, class Source>(const MaskOperand<Rule, Source>& leaf) {
        static_assert(std::same_as<BackendOf<Source>, B>, "a mask's tensors must be on the backend of q");
        return BoundOperand<Rule, typename B::Scalar, MaskOperand<Rule, Source>::kind>{.rule = leaf.rule};
      }));
}

template <Backend B, class M>
using BoundMask = decltype(with_empty_views<B>(std::declval<const M&>()));

template <Backend B, class M>
using KernelsOf = FusedMask<B, BoundMask<B, M>>;

/// Evaluates the mask's tensors.
template <Backend B, class M>
HeldMask<B> hold(const M& mask, const MaskKernels<B>& kernels) {
  const auto bound = with_empty_views<B>(mask);
  HeldMask<B> held{kernels, KernelsOf<B, M>::check, PoolVector<std::byte>(sizeof bound)};
  std::memcpy(held.formula.data(), &bound, sizeof bound);
  const auto take = [&]<class Rule, class Source>(const MaskOperand<Rule, Source>& leaf) {
    constexpr bool per_key = Rule::varies == Varies::by_key;
    if constexpr (std::same_as<Source, WithGradient<B>>) {
      held.tensors.push_back({leaf.source.values, per_key, leaf.source.gradient});
    } else {
      for_each_leaf(leaf.source, []<class Leaf>(const Leaf& /*part*/) {
        static_assert(!std::same_as<Leaf, WithGradient<B>>,
                      "with_gradient must stand directly in a leaf: write exp(per_head(u)), not per_head(exp(u))");
      });
      held.tensors.push_back({leaf.source, per_key});
    }
  };
  const auto& weights = without_denominator(mask);
  for_each_operand(weights, take);
  if constexpr (denominators<M>() > 0) {
    if constexpr (Applies<std::remove_cvref_t<decltype(denominator_of(mask))>, op::Sink>) {
      take(denominator_of(mask).a);
      held.differentiate_sink = add_sink_gradient<B>;
    } else {
      held.divides = false;
    }
  }
  return held;
}

/// With the kernels for whole sequences and their gradients.
template <Backend B, class M>
HeldMask<B> hold_for_training(const M& mask) {
  return hold<B>(mask, {KernelsOf<B, M>::forward, KernelsOf<B, M>::backward});
}

/// Runs the backward kernel, and delivers the gradients that it adds up for the mask's tensors.
template <Backend B, class S>
void differentiate_mask(HeldMask<B> mask, const AttentionArguments<S>& call, const AttentionGradients<S>& d,
                        const BackwardInputs<B>& inputs) {
  // Each leaf gets memory to itself, since one variable may be two leaves.
  PoolVector<const void*> taken;
  for (HeldTensor<B>& leaf : mask.tensors) {
    if (leaf.source.tracked()) leaf.gradient = Tensor<B>::zeros(leaf.source.shape());
    if (!leaf.destination.defined()) continue;
    const auto view = leaf.destination.assign(0).view();
    const bool direct = view.contiguous() && std::ranges::count(taken, view.data()) == 0;
    leaf.gradient = direct ? std::exchange(leaf.destination, {}) : Tensor<B>::zeros(view.shape());
    taken.push_back(view.data());
  }
  mask.kernels.backward(mask, call, d);
  if (mask.differentiate_sink != nullptr && mask.tensors.back().gradient.defined()) {
    mask.differentiate_sink(mask.tensors.back().gradient, mask.tensors.back().source.value(), inputs);
  }
  for (HeldTensor<B>& leaf : mask.tensors) {
    if (leaf.source.tracked()) gradient_of(leaf.source)->absorb(leaf.gradient);
    if (!leaf.destination.defined()) continue;
    B::template evaluate<Reduce::sum>({to_write(leaf.destination), Write::add}, leaf.gradient.shape(),
                                      bind<B>(leaf.gradient));
  }
}

}  // namespace detail
}  // namespace maskattn
