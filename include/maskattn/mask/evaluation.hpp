// Evaluates and differentiates a mask's formula. The parts that could underflow or overflow are computed in log form,
// and all others with ordinary numbers. Which parts those are follows from the formula's type.
#pragma once

#include <numbers>
#include <type_traits>

#include "maskattn/expr/functions.hpp"
#include "maskattn/expr/log_form.hpp"
#include "maskattn/expr/logic.hpp"
#include "maskattn/mask/score.hpp"

namespace maskattn::detail {

/// Which error of a value matters.
enum class Accuracy {
  absolute,  ///< As for a bias, to which 1e-50 is as good as 0.
  relative,  ///< As for a weight, which counts at any size.
};

template <class E>
concept ConstantPower = Applies<E, op::Power> && std::same_as<decltype(E::b), Constant>;

/// Whether a node can turn moderate numbers into one that is out of range. A constant power is only a product.
template <class E>
concept Exponential = requires { E::Operation::exponential; } && !ConstantPower<E>;

template <class E>
constexpr bool has_exponential() {
  if constexpr (BinaryNode<E>) {
    return Exponential<E> || has_exponential<decltype(E::a)>() || has_exponential<decltype(E::b)>();
  } else if constexpr (UnaryNode<E>) {
    return Exponential<E> || has_exponential<decltype(E::a)>();
  } else {
    return false;
  }
}

/// Whether a node can make something moderate of an operand that is out of range, as log(exp(-200)) does.
template <class E>
constexpr bool reveals_range() {
  if constexpr (Applies<E, op::Log, op::Log1p, op::Sqrt, op::Rsqrt, op::Power>) {
    return has_exponential<decltype(E::a)>();
  } else if constexpr (Applies<E, op::Less, op::LessEqual, op::Equal>) {
    return has_exponential<E>();
  } else if constexpr (Applies<E, op::Divide>) {
    return has_exponential<decltype(E::b)>();
  } else if constexpr (Applies<E, op::Multiply> && !E::kind.predicate) {
    return has_exponential<decltype(E::a)>() && has_exponential<decltype(E::b)>();
  } else {
    return false;
  }
}

/// What a node needs of its operands. exp(x) is relatively as accurate as x is absolutely.
template <Accuracy Wanted, class E>
constexpr Accuracy accuracy_below() {
  if (reveals_range<E>()) return Accuracy::relative;
  if (E::kind.predicate || Applies<E, op::Exp, op::Sigmoid, op::Softplus>) return Accuracy::absolute;
  return Wanted;
}

template <Accuracy Wanted, class E>
constexpr bool needs_log_form() {
  if constexpr (BinaryNode<E>) {
    using A = decltype(E::a);
    using B = decltype(E::b);
    constexpr bool of_variables = !std::same_as<A, Constant> && !std::same_as<B, Constant> && !E::kind.predicate;
    const bool leaves_range = Applies<E, op::Power> || (Applies<E, op::Multiply, op::Divide> && of_variables);
    return (Wanted == Accuracy::relative && leaves_range) || needs_log_form<accuracy_below<Wanted, E>(), A>() ||
           needs_log_form<accuracy_below<Wanted, E>(), B>();
  } else if constexpr (UnaryNode<E>) {
    return (Wanted == Accuracy::relative && (Exponential<E> || Applies<E, op::Square>)) ||
           needs_log_form<accuracy_below<Wanted, E>(), decltype(E::a)>();
  } else {
    return false;
  }
}

/// An operation whose result is `factor(x) exp(bias(x))`, with a factor near 1. `slope` is its logarithm's derivative.
template <class Op>
struct AsBias;

template <>
struct AsBias<op::Exp> {
  static MASKATTN_INLINE auto bias(auto x) { return x; }
  static MASKATTN_INLINE auto factor(auto x) { return decltype(x)(1); }
  static MASKATTN_INLINE auto slope(auto x) { return decltype(x)(1); }
};

template <>
struct AsBias<op::Rescore> : AsBias<op::Exp> {};

/// No logarithm, and safe at any z.
template <>
struct AsBias<op::Sigmoid> {
  static MASKATTN_INLINE auto bias(auto z) { return select(0 < z, {0}, z); }
  static MASKATTN_INLINE auto factor(auto z) { return reciprocal(1 + exp(-abs(z))); }
  static MASKATTN_INLINE auto slope(auto z) { return factor(z) * select(z < 0, {1}, exp(-abs(z))); }
};

/// Whether a comparison is one of the formula's factors.
template <class E>
constexpr bool has_hard_factor() {
  if constexpr (E::kind.predicate || Applies<E, op::Keep>) {
    return true;
  } else if constexpr (Applies<E, op::Multiply>) {
    return has_hard_factor<decltype(E::a)>() || has_hard_factor<decltype(E::b)>();
  } else if constexpr (Applies<E, op::Divide>) {
    return has_hard_factor<decltype(E::a)>();
  } else {
    return false;
  }
}

namespace op {

/// A quotient whose numerator has a hard factor. Like `keep * (a / b)`, `keep * a / b` hides a zero or NaN in b.
struct DivideKept : Divide {
  static MASKATTN_INLINE auto value(auto a, auto b) { return Keep::value(a, a / b); }
};

}  // namespace op

/// The place `At`, with lanes in log form.
template <class At>
struct InLogForm {
  using Lane = LogForm<typename At::Lane>;
  At ordinary;
};

/// A subtree of ordinary numbers, as one leaf of a tree in log form.
template <class E>
struct OrdinaryPart {
  static constexpr Kind kind = E::kind;
  E& tree;

  template <class At>
  MASKATTN_INLINE auto load(const InLogForm<At>& at) const {
    return InLogForm<At>::Lane::of(trace(tree, at.ordinary).value);
  }

  template <class At>
  MASKATTN_INLINE void accumulate(const InLogForm<At>& at, LogForm<typename At::Lane> g) const {
    backpropagate(tree, at.ordinary, g.number());
  }
};

/// The same for exp or sigmoid of such a subtree, which then need not enter the log form only to leave it again.
template <class Op, class E>
struct ExponentialPart {
  static constexpr Kind kind{E::kind.domain, false, E::kind.differentiable};
  E& tree;

  template <class At>
  MASKATTN_INLINE auto load(const InLogForm<At>& at) const {
    const auto x = trace(tree, at.ordinary).value;
    auto y = InLogForm<At>::Lane::exponential(AsBias<Op>::bias(x));
    y.factor = y.factor * AsBias<Op>::factor(x);
    return y;
  }

  template <class At>
  MASKATTN_INLINE void accumulate(const InLogForm<At>& at, LogForm<typename At::Lane> g) const {
    const auto of_logarithm = (g * load(at)).number();
    auto x = trace(tree, at.ordinary);
    sweep(tree, at.ordinary, x, of_logarithm * AsBias<Op>::slope(x.value), Gate<typename At::Lane>{of_logarithm});
  }
};

/// The nodes of `e` that need the log form, over leaves that refer to the rest.
template <Accuracy Wanted, class E>
MASKATTN_INLINE auto log_form_tree(E& e) {
  using Node = std::remove_const_t<E>;
  if constexpr (!needs_log_form<Wanted, Node>()) {
    return OrdinaryPart<E>{e};
  } else {
    using Op = typename E::Operation;
    constexpr Accuracy below = accuracy_below<Wanted, Node>();
    auto a = log_form_tree<below>(e.a);
    if constexpr (BinaryNode<E>) {
      auto b = log_form_tree<below>(e.b);
      constexpr bool hides = Applies<E, op::Divide> && Wanted == Accuracy::relative && has_hard_factor<Node>();
      return Binary<std::conditional_t<hides, op::DivideKept, Op>, decltype(a), decltype(b)>{a, b};
    } else if constexpr (Applies<E, op::Exp, op::Sigmoid> && !needs_log_form<below, decltype(E::a)>()) {
      return ExponentialPart<Op, std::remove_reference_t<decltype(a.tree)>>{a.tree};
    } else {
      return Unary<Op, decltype(a)>{a};
    }
  }
}

/// The value of a bias, a comparison or an index.
template <class E, class At>
MASKATTN_INLINE typename At::Lane number_of(const E& e, const At& at) {
  if constexpr (needs_log_form<Accuracy::absolute, E>()) {
    return trace(log_form_tree<Accuracy::absolute>(e), InLogForm<At>{at}).value.number();
  } else {
    return trace(e, at).value;
  }
}

/// Adds to the gradients of the leaves, given that of `number_of(e, at)`.
template <class E, class At>
MASKATTN_INLINE void differentiate_number(E& e, const At& at, typename At::Lane g) {
  if constexpr (needs_log_form<Accuracy::absolute, E>()) {
    auto tree = log_form_tree<Accuracy::absolute>(e);
    backpropagate(tree, InLogForm<At>{at}, InLogForm<At>::Lane::of(g));
  } else {
    sweep(e, at, trace(e, at), g);
  }
}

/// sign * exp(bias). The sign is 1, 0, -1, or NaN for a weight that is not finite. With a sign of 0, the bias is 0.
template <class L>
struct SignAndBias {
  L sign;
  L bias;
};

template <class E, class At, class L = typename At::Lane>
MASKATTN_INLINE SignAndBias<L> weight_of(const E& e, const At& at) {
  auto weight = trace(log_form_tree<Accuracy::relative>(e), InLogForm<At>{at}).value;
  const auto is_zero = weight.factor == 0;
  return {select(is_zero, 0, select(weight.factor < 0, -1, L(1)) + weight.factor * 0),
          select(is_zero, 0, weight.log_magnitude())};
}

/// Adds to the gradients of the leaves, given that of the weight, which is `factor * exp(bias)`.
template <class E, class At, class L>
MASKATTN_INLINE void differentiate_weight(E& e, const At& at, L factor, L bias) {
  if constexpr (needs_log_form<Accuracy::relative, E>()) {
    auto tree = log_form_tree<Accuracy::relative>(e);
    backpropagate(tree, InLogForm<At>{at}, LogForm<L>::of(factor, bias * splat<L>(std::numbers::log2e)));
  } else {
    const L root = exp(bias * L(0.5));  // half the bias may be in range where the whole is not
    backpropagate(e, at, select(factor == 0, factor, factor * root * root));
  }
}

}  // namespace maskattn::detail
