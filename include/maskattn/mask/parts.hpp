// Splits a mask, by its type, into the three parts that a softmax can apply safely: M = [keep] exp(bias) factor.
#pragma once

#include "maskattn/mask/separable.hpp"
#include "maskattn/mask/static.hpp"

namespace maskattn::detail {

/// The parts of M = 1. Each specialisation of `Parts` replaces those that it has.
///
/// `backward` receives the gradients of log M and of the whole factor. Neither is derived from the other, because that
/// would divide by a factor that may be zero.
struct NoParts {
  static constexpr bool has_predicate = false;
  static constexpr bool factor_may_be_zero = false;    ///< Or, by mistake, negative.
  static constexpr bool bias_may_be_infinite = false;  ///< Minus infinity, which hides the key.
  static constexpr int sigmoids_of_odds = 0;           ///< How many `SigmoidOfOdds` nodes `soft` returns.

  static MASKATTN_INLINE auto keep(const auto& /*mask*/, const auto& at) { return constant(at, 1); }
  static MASKATTN_INLINE auto bias(const auto& /*mask*/, const auto& at) { return constant(at, -0.0); }  // x + -0 folds
  static MASKATTN_INLINE auto factor(const auto& /*mask*/, const auto& at) { return constant(at, 1); }
  static MASKATTN_INLINE void backward(auto& /*mask*/, const auto& /*at*/, auto /*d_log*/, auto /*d_factor*/) {}

  /// Classifies a region: `never()` if it is fully masked, `always()` if nothing is masked and `soft` may be used.
  static MASKATTN_HOST_DEVICE Interval cover(const auto& /*mask*/, const Region& /*region*/) { return {1, 1}; }

  /// The mask for a region where nothing is masked: without its predicates, and in its fastest form.
  static auto soft(const auto& mask) { return mask; }

  template <class At>
  static MASKATTN_INLINE auto constant(const At& /*at*/, double value) {
    return splat<typename At::Lane>(value);
  }
};

/// Any expression without a better form is a factor.
template <class M>
struct Parts : NoParts {
  static constexpr bool factor_may_be_zero = true;
  static MASKATTN_INLINE auto factor(const M& m, const auto& at) { return trace(m, at).value; }
  static MASKATTN_INLINE void backward(M& m, const auto& at, auto /*d_log*/, auto d_factor) {
    sweep(m, at, trace(m, at), d_factor);
  }
  /// A learnable mask has a gradient even where it is zero, so its tiles are never skipped.
  static MASKATTN_HOST_DEVICE Interval cover(const M& m, const Region& region) {
    const Interval values = bounds(m, region);
    return Interval::truth(values.known() && values.low > 0, values.never() && !M::kind.differentiable);
  }
};

template <Predicate M>
struct Parts<M> : NoParts {
  static constexpr bool has_predicate = true;
  static MASKATTN_INLINE auto keep(const M& m, const auto& at) { return trace(m, at).value; }
  static MASKATTN_HOST_DEVICE Interval cover(const M& m, const Region& region) { return bounds(m, region); }
  static auto soft(const M& /*m*/) { return mask::full; }
};

/// exp(e) is the bias e.
template <class E>
struct Parts<Unary<op::Exp, E>> : NoParts {
  static constexpr bool bias_may_be_infinite = true;
  static MASKATTN_INLINE auto bias(const auto& m, const auto& at) { return trace(m.a, at).value; }
  static MASKATTN_INLINE void backward(auto& m, const auto& at, auto d_log, auto /*d_factor*/) {
    sweep(m.a, at, trace(m.a, at), d_log);
  }
  static MASKATTN_HOST_DEVICE Interval cover(const auto& m, const Region& region) {
    return Interval::truth(bounds(m.a, region).known(), false);
  }
};

/// sigmoid(z) is the bias min(z, 0) with the factor 1 / (1 + exp(-|z|)): no logarithm, and safe at any z.
template <class Z>
struct Parts<Unary<op::Sigmoid, Z>> : NoParts {
  static constexpr bool bias_may_be_infinite = true;
  static constexpr int sigmoids_of_odds = separable<Z> ? 1 : 0;

  static MASKATTN_INLINE auto bias(const auto& m, const auto& at) {
    const auto z = trace(m.a, at).value;
    return select(constant(at, 0) < z, {0}, z);
  }
  static MASKATTN_INLINE auto factor(const auto& m, const auto& at) {
    return reciprocal(constant(at, 1) + exp(-abs(trace(m.a, at).value)));
  }
  /// The derivative of log sigmoid(z) is sigmoid(-z).
  static MASKATTN_INLINE void backward(auto& m, const auto& at, auto d_log, auto /*d_factor*/) {
    auto z = trace(m.a, at);
    sweep(m.a, at, z, d_log * factor(m, at) * select(z.value < constant(at, 0), {1}, exp(-abs(z.value))));
  }
  static MASKATTN_HOST_DEVICE Interval cover(const auto& m, const Region& region) {
    if constexpr (separable<Z>) {
      return Interval::truth(sum_is_small(m.a, region), false);
    } else {
      return Interval::truth(bounds(m.a, region).known(), false);
    }
  }
  static auto soft(const auto& m) {
    if constexpr (separable<Z>) {
      return sigmoid_of_odds(m.a);
    } else {
      return m;
    }
  }
};

template <class Sum>
struct Parts<Unary<op::SigmoidOfOdds, Sum>> : NoParts {
  static MASKATTN_INLINE auto factor(const auto& m, const auto& at) {
    return reciprocal(constant(at, 1) + product_of_odds(m.a, at));
  }
  static MASKATTN_INLINE void backward(auto& m, const auto& at, auto d_log, auto /*d_factor*/) {
    sweep(m.a, at, trace(m.a, at), d_log * (factor(m, at) * product_of_odds(m.a, at)));
  }
};

/// Products multiply part by part. Where one side's factor is zero it hides the other side, even if that is NaN.
template <class A, class B>
  requires(!Predicate<Binary<op::Multiply, A, B>>)
struct Parts<Binary<op::Multiply, A, B>> {
  using Left = Parts<A>;
  using Right = Parts<B>;
  static constexpr bool has_predicate = Left::has_predicate || Right::has_predicate;
  static constexpr bool factor_may_be_zero = Left::factor_may_be_zero || Right::factor_may_be_zero;
  static constexpr bool bias_may_be_infinite = Left::bias_may_be_infinite || Right::bias_may_be_infinite;
  static constexpr int sigmoids_of_odds = Left::sigmoids_of_odds + Right::sigmoids_of_odds;

  static MASKATTN_INLINE auto keep(const auto& m, const auto& at) { return Left::keep(m.a, at) * Right::keep(m.b, at); }
  static MASKATTN_INLINE auto bias(const auto& m, const auto& at) { return Left::bias(m.a, at) + Right::bias(m.b, at); }
  static MASKATTN_INLINE auto factor(const auto& m, const auto& at) {
    auto left = Left::factor(m.a, at);
    auto right = Right::factor(m.b, at);
    auto both = left * right;
    if constexpr (Left::factor_may_be_zero) both = op::Keep::value(left, both);
    if constexpr (Right::factor_may_be_zero) both = op::Keep::value(right, both);
    return both;
  }
  template <class At>
  static MASKATTN_INLINE void backward(auto& m, const At& at, auto d_log, auto d_factor) {
    const typename At::Lane zero(0);
    auto left = Left::factor(m.a, at);
    auto right = Right::factor(m.b, at);
    Left::backward(m.a, Right::factor_may_be_zero ? at.hiding(right == zero) : at, d_log, d_factor * right);
    Right::backward(m.b, Left::factor_may_be_zero ? at.hiding(left == zero) : at, d_log, d_factor * left);
  }
  static MASKATTN_HOST_DEVICE Interval cover(const auto& m, const Region& region) {
    const Interval left = Left::cover(m.a, region);
    if (left.never()) return left;
    const Interval right = Right::cover(m.b, region);
    return Interval::truth(left.always() && right.always() && sigmoids_of_odds <= most_sigmoids_of_odds, right.never());
  }
  static auto soft(const auto& m) { return node<op::Multiply>(Left::soft(m.a), Right::soft(m.b)); }
};

}  // namespace maskattn::detail
