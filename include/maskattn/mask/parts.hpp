// Splits a mask, by its type, into the parts that a softmax can apply safely: M = [keep] sign exp(bias) factor.
#pragma once

#include "maskattn/mask/evaluation.hpp"
#include "maskattn/mask/separable.hpp"
#include "maskattn/mask/static.hpp"

namespace maskattn::detail {

/// The gradient that reaches one of a mask's factors, in two forms. Neither is derived from the other, because that
/// would divide by a value that may be zero.
template <class L>
struct FactorGradient {
  L of_logarithm;
  L of_value;    ///< It is still to be multiplied by exp(`log_weight` - this factor's own bias).
  L log_weight;  ///< The pair's score plus all biases, less its row's shift.
};

/// The parts of M = 1. Each specialisation of `Parts` replaces those that it has.
struct NoParts {
  static constexpr bool has_predicate = false;
  static constexpr bool has_sign = false;              ///< It may be zero or, by mistake, negative.
  static constexpr bool bias_may_be_infinite = false;  ///< Minus infinity, which hides the key.
  static constexpr bool replaces_score = false;        ///< The bias is all of the exponent.
  static constexpr int sigmoids_of_odds = 0;           ///< How many `SigmoidOfOdds` nodes `soft` returns.

  static MASKATTN_INLINE auto keep(const auto& /*mask*/, const auto& at) { return constant(at, 1); }
  /// Adding a bias of -0 costs nothing.
  static MASKATTN_INLINE auto scale(const auto& /*mask*/, const auto& at) { return only_bias(constant(at, -0.0)); }
  /// Positive, and far from underflow. It never reads the score, which kernels have overwritten by then.
  static MASKATTN_INLINE auto factor(const auto& /*mask*/, const auto& at) { return constant(at, 1); }
  static MASKATTN_INLINE void backward(auto& /*mask*/, const auto& /*at*/, auto /*gradient*/) {}

  /// Classifies a region: `never()` if it is fully masked, `always()` if nothing is masked and `soft` may be used.
  static MASKATTN_HOST_DEVICE Interval cover(const auto& /*mask*/, const Region& /*region*/) { return {1, 1}; }

  /// The mask for a region where nothing is masked: without its predicates, and in its fastest form.
  static auto soft(const auto& mask) { return mask; }

  template <class At>
  static MASKATTN_INLINE auto constant(const At& /*at*/, double value) {
    return splat<typename At::Lane>(value);
  }

  template <class L>
  static MASKATTN_INLINE SignAndBias<L> only_bias(L bias) {
    return {L(1), bias};
  }
};

template <class E>
concept ZeroAtZero = KeepsZero<typename E::Operation>;

/// Whether comparisons alone make a formula zero throughout a region. Then it has no gradient there either.
template <class E>
MASKATTN_HOST_DEVICE bool vanishes([[maybe_unused]] const E& e, [[maybe_unused]] const Region& region) {
  if constexpr (E::kind.predicate || std::same_as<E, Constant>) {
    return bounds(e, region).never();
  } else if constexpr (Applies<E, op::Multiply, op::Keep>) {
    return vanishes(e.a, region) || vanishes(e.b, region);
  } else if constexpr (Applies<E, op::Add, op::Subtract, op::Maximum, op::Minimum>) {
    return vanishes(e.b, region) && vanishes(e.a, region);
  } else if constexpr (Applies<E, op::Divide> || ZeroAtZero<E>) {
    return vanishes(e.a, region);
  } else {
    return false;
  }
}

/// Any formula without a faster form is all sign and bias, so the softmax's maximum follows it to any size.
template <class M>
struct Parts : NoParts {
  static constexpr bool has_sign = true;

  static MASKATTN_INLINE auto scale(const M& m, const auto& at) { return weight_of(m, at); }

  static MASKATTN_INLINE void backward([[maybe_unused]] M& m, [[maybe_unused]] const auto& at,
                                       [[maybe_unused]] auto g) {
    if constexpr (M::kind.differentiable) differentiate_weight(m, at, g.of_value, g.log_weight - scale(m, at).bias);
  }

  /// A zero that is learned has a gradient, so its tiles are not skipped.
  static MASKATTN_HOST_DEVICE Interval cover(const M& m, const Region& region) {
    if (vanishes(m, region)) return {0, 0};
    const Interval values = bounds(m, region);
    return Interval::truth(values.known() && values.low > 0, values.never() && !M::kind.differentiable);
  }
};

template <Predicate M>
struct Parts<M> : NoParts {
  static constexpr bool has_predicate = true;

  static MASKATTN_INLINE auto keep(const M& m, const auto& at) { return number_of(m, at); }
  static MASKATTN_HOST_DEVICE Interval cover(const M& m, const Region& region) { return bounds(m, region); }
  static auto soft(const M& /*m*/) { return mask::full; }
};

/// exp and sigmoid need no logarithm.
template <class Op>
struct BiasParts : NoParts {
  static constexpr bool bias_may_be_infinite = true;

  static MASKATTN_INLINE auto scale(const auto& m, const auto& at) {
    return only_bias(AsBias<Op>::bias(number_of(m.a, at)));
  }

  static MASKATTN_INLINE void backward(auto& m, const auto& at, auto g) {
    differentiate_number(m.a, at, g.of_logarithm * AsBias<Op>::slope(number_of(m.a, at)));
  }

  static MASKATTN_HOST_DEVICE Interval cover(const auto& m, const Region& region) {
    return Interval::truth(bounds(m.a, region).known(), false);
  }
};

template <class E>
struct Parts<Unary<op::Exp, E>> : BiasParts<op::Exp> {};

template <class F>
struct Parts<Unary<op::Rescore, Binary<op::Subtract, F, ScoreLeaf>>> : NoParts {
  static constexpr bool bias_may_be_infinite = true;
  static constexpr bool replaces_score = true;

  static MASKATTN_INLINE auto scale(const auto& m, const auto& at) { return only_bias(number_of(m.a.a, at)); }
  static MASKATTN_INLINE void backward(auto& m, const auto& at, auto g) {
    differentiate_number(m.a.a, at, g.of_logarithm);
  }

  /// Only finite scores count, since any other spoils its row whatever the formula makes of it.
  static MASKATTN_HOST_DEVICE Interval cover(const auto& m, Region region) {
    region.largest_score = 1e30F;
    return Interval::truth(bounds(m.a.a, region).known(), false);
  }
};

/// A factor cannot read the score, so this sigmoid is all bias.
template <class Z>
  requires(reads_score<Z>())
struct Parts<Unary<op::Sigmoid, Z>> : BiasParts<op::Sigmoid> {
  static MASKATTN_INLINE auto scale(const auto& m, const auto& at) {
    const auto z = number_of(m.a, at);
    return only_bias(AsBias<op::Sigmoid>::bias(z) + log(AsBias<op::Sigmoid>::factor(z)));
  }
};

template <class Z>
struct Parts<Unary<op::Sigmoid, Z>> : BiasParts<op::Sigmoid> {
  static constexpr int sigmoids_of_odds = separable<Z> ? 1 : 0;

  static MASKATTN_INLINE auto factor(const auto& m, const auto& at) {
    return AsBias<op::Sigmoid>::factor(number_of(m.a, at));
  }

  static MASKATTN_HOST_DEVICE Interval cover(const auto& m, const Region& region) {
    if constexpr (separable<Z>) {
      return Interval::truth(sum_is_small(m.a, region), false);
    } else {
      return BiasParts::cover(m, region);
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
  static MASKATTN_INLINE void backward(auto& m, const auto& at, auto g) {
    sweep(m.a, at, trace(m.a, at), g.of_logarithm * (factor(m, at) * product_of_odds(m.a, at)));
  }
};

namespace op {

/// Marks a factor that is far from zero and from overflow wherever the mask's comparisons keep a key.
struct Moderate {
  static constexpr const char* name = "moderate";
  static MASKATTN_INLINE auto value(auto x) { return x; }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto /*y*/) { return g; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return x; }
};

}  // namespace op

/// It needs no logarithm.
template <class E>
struct Parts<Unary<op::Moderate, E>> : NoParts {
  static MASKATTN_INLINE auto factor(const auto& m, const auto& at) { return trace(m.a, at).value; }

  static MASKATTN_INLINE void backward(auto& m, const auto& at, auto g) {
    sweep(m.a, at, trace(m.a, at), g.of_logarithm * reciprocal(factor(m, at)));
  }
};

/// Products multiply part by part. Where one side is zero it hides the other side, even if that is NaN.
template <class A, class B>
  requires(!Predicate<Binary<op::Multiply, A, B>>)
struct Parts<Binary<op::Multiply, A, B>> {
  using Left = Parts<A>;
  using Right = Parts<B>;

  static constexpr bool has_predicate = Left::has_predicate || Right::has_predicate;
  static constexpr bool has_sign = Left::has_sign || Right::has_sign;
  static constexpr bool bias_may_be_infinite = Left::bias_may_be_infinite || Right::bias_may_be_infinite;
  static constexpr bool replaces_score = Left::replaces_score || Right::replaces_score;
  static_assert(!(Left::replaces_score && Right::replaces_score),
                "only one factor of a mask may replace the score; write both changes in one mask::rescore");
  static constexpr int sigmoids_of_odds = Left::sigmoids_of_odds + Right::sigmoids_of_odds;

  static MASKATTN_INLINE auto keep(const auto& m, const auto& at) { return Left::keep(m.a, at) * Right::keep(m.b, at); }

  template <class At>
  static MASKATTN_INLINE auto scale(const auto& m, const At& at) {
    using L = typename At::Lane;
    auto left = Left::scale(m.a, at);
    auto right = Right::scale(m.b, at);
    SignAndBias<L> both{left.sign * right.sign, left.bias + right.bias};
    if constexpr (Left::has_sign && Right::has_sign) both.sign = LogForm<L>::times(left.sign, right.sign);
    // An exponential that is exactly zero hides the other side too.
    const L hidden = splat<L>(-Interval::infinity);
    if constexpr (Left::bias_may_be_infinite && is_soft<Right>) {
      both.bias = select(left.bias == hidden, hidden, both.bias);
    }
    if constexpr (Right::bias_may_be_infinite && is_soft<Left>) {
      both.bias = select(right.bias == hidden, hidden, both.bias);
    }
    return both;
  }

  static MASKATTN_INLINE auto factor(const auto& m, const auto& at) {
    return Left::factor(m.a, at) * Right::factor(m.b, at);
  }

  static MASKATTN_INLINE void backward(auto& m, const auto& at, auto g) {
    backward_beside<Left, Right>(m.a, m.b, at, g);
    backward_beside<Right, Left>(m.b, m.a, at, g);
  }

  static MASKATTN_HOST_DEVICE Interval cover(const auto& m, const Region& region) {
    const Interval left = Left::cover(m.a, region);
    if (left.never()) return left;
    const Interval right = Right::cover(m.b, region);
    return Interval::truth(left.always() && right.always() && sigmoids_of_odds <= most_sigmoids_of_odds, right.never());
  }

  static auto soft(const auto& m) { return node<op::Multiply>(Left::soft(m.a), Right::soft(m.b)); }

 private:
  template <class Side>
  static constexpr bool is_soft = Side::has_sign || Side::bias_may_be_infinite;

  template <class Own, class Other, class E, class At, class L>
  static MASKATTN_INLINE void backward_beside([[maybe_unused]] E& own, [[maybe_unused]] const auto& other,
                                              [[maybe_unused]] const At& at, [[maybe_unused]] FactorGradient<L> g) {
    if constexpr (E::kind.differentiable && Other::has_sign) {
      const L sign = Other::scale(other, at).sign;
      g.of_value = g.of_value * sign;
      Own::backward(own, at.hiding(sign == L(0)), g);
    } else if constexpr (E::kind.differentiable) {
      Own::backward(own, at, g);
    }
  }
};

}  // namespace maskattn::detail
