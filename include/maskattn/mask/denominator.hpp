// The masks that change what a query's weights are divided by: a sink adds to their sum, and sigmoid attention has no
// such division. They are taken out of the formula before it reaches a kernel.
#pragma once

#include <utility>

#include "maskattn/mask/operands.hpp"
#include "maskattn/mask/score.hpp"

namespace maskattn {
namespace detail {
namespace op {

// Only tags.
struct Sink {
  static constexpr const char* name = "mask::sink";
};
struct Undivided {
  static constexpr const char* name = "mask::unnormalized";
};

}  // namespace op

template <class E>
concept SetsDenominator = Applies<E, op::Sink, op::Undivided>;

template <class E>
constexpr int denominators() {
  return sum_over_nodes<E>([]<class Node>(std::type_identity<Node>) { return SetsDenominator<Node>; });
}

/// The mask without its factor that sets the denominator. One that has none is not copied.
template <class M>
decltype(auto) without_denominator(const M& m) {
  if constexpr (denominators<M>() == 0) {
    return m;
  } else if constexpr (SetsDenominator<M>) {
    return mask::full;
  } else if constexpr (denominators<M>() > 1 || !Applies<M, op::Multiply>) {
    static_assert(denominators<M>() == 0, "a mask takes one sink or unnormalized, as a factor of the whole formula");
    return mask::full;
  } else if constexpr (SetsDenominator<decltype(M::a)>) {
    return m.b;
  } else if constexpr (SetsDenominator<decltype(M::b)>) {
    return m.a;
  } else {
    return node<op::Multiply>(without_denominator(m.a), without_denominator(m.b));
  }
}

/// That factor, of a mask that has one.
template <class M>
const auto& denominator_of(const M& m) {
  if constexpr (!BinaryNode<M>) {
    return m;
  } else if constexpr (denominators<decltype(M::a)>() > 0) {
    return denominator_of(m.a);
  } else {
    return denominator_of(m.b);
  }
}

}  // namespace detail

namespace mask {

/// A learned sink, as in gpt-oss: head h also gives the weight exp(logits[h]) to a key whose value is zero.
template <Expression A>
auto sink(A logits) {
  return detail::node<detail::op::Sink>(per_head(std::move(logits)));
}

/// Attention without a softmax: the weight of a key is this formula times the other masks, and nothing divides it.
template <MaskExpression W>
constexpr auto unnormalized(W weight) {
  return rescore(0) * std::move(weight) * detail::node<detail::op::Undivided>(full);
}

/// Sigmoid attention (Ramapuram et al. 2024): each weight is sigmoid(score + bias). The bias is a number, usually
/// -log(T) for T keys, or a formula such as `per_head(b)`.
template <detail::Operand Bias>
constexpr auto sigmoid_attention(Bias bias) {
  return unnormalized(sigmoid(score + std::move(bias)));
}

}  // namespace mask
}  // namespace maskattn
