// Rewrites a formula into an equal one that single precision computes without losing digits.
#pragma once

#include <concepts>

#include "maskattn/mask/lookup.hpp"
#include "maskattn/mask/static.hpp"

namespace maskattn::detail {

/// A formula of positions that depends on one of the query, the key and their offset. To a kernel it is one leaf, whose
/// few values in a tile are computed in double precision. So it is exact at any position, and costs nothing for each
/// pair.
template <class E>
struct OfPositions {
  static constexpr Kind kind{.domain = Domain::mask, .predicate = E::kind.predicate, .whole = E::kind.whole};
  static constexpr Varies varies = varies_of<E>();
  E formula;

  MASKATTN_INLINE double value(const Site& site) const { return value_at(formula, site); }
  MASKATTN_HOST_DEVICE Interval bounds(const Region& region) const { return detail::bounds(formula, region); }
};

template <class E>
constexpr bool reads_tensors() {
  return sum_over_nodes<E>([]<class Node>(std::type_identity<Node>) { return ReadsTensor<Node> || LooksUp<Node>; }) > 0;
}

/// A node with these operands.
template <class E, class A, class B>
concept Between = std::same_as<decltype(E::a), A> && std::same_as<decltype(E::b), B>;

/// Applies two identities throughout:
///
///     query < key       is  offset < 0, and likewise for <=, == and -, because offsets stay small
///     c - sigmoid(z)    is  (c - 1) + sigmoid(-z), because a sigmoid near 1 has lost the digits of the difference
template <class E>
auto without_cancellation(const E& e) {
  if constexpr (BinaryNode<E>) {
    using Op = typename E::Operation;
    using Query = Position<QueryPosition>;
    using Key = Position<KeyPosition>;
    constexpr bool of_difference = Applies<E, op::Less, op::LessEqual, op::Equal, op::Subtract>;
    if constexpr (of_difference && Between<E, Query, Key>) {
      return node<Op>(pos::offset, 0);
    } else if constexpr (of_difference && Between<E, Key, Query>) {
      return node<Op>(0, pos::offset);
    } else if constexpr (Applies<E, op::Subtract> && std::same_as<decltype(E::a), Constant> &&
                         Applies<decltype(E::b), op::Sigmoid>) {
      return node<op::Add>(e.a.number - 1, node<op::Sigmoid>(node<op::Negate>(without_cancellation(e.b.a))));
    } else {
      return node<Op>(without_cancellation(e.a), without_cancellation(e.b));
    }
  } else if constexpr (UnaryNode<E>) {
    return node<typename E::Operation>(without_cancellation(e.a));
  } else {
    return e;
  }
}

/// Makes a leaf of each largest part that can be an `OfPositions`. What needs the log form stays a node.
template <class E>
auto with_exact_positions(const E& e) {
  if constexpr (!BinaryNode<E> && !UnaryNode<E>) {
    return e;
  } else if constexpr (!reads_tensors<E>() && varies_of<E>() != Varies::by_pair &&
                       (E::kind.predicate || !needs_log_form<Accuracy::relative, E>())) {
    return OfPositions<E>{e};
  } else if constexpr (BinaryNode<E>) {
    return node<typename E::Operation>(with_exact_positions(e.a), with_exact_positions(e.b));
  } else {
    return node<typename E::Operation>(with_exact_positions(e.a));
  }
}

/// A whole mask's constant divisor as a factor, because a product's factors each take their own fastest form.
template <class E>
auto as_product(const E& e) {
  if constexpr (Applies<E, op::Multiply>) {
    return node<op::Multiply>(as_product(e.a), as_product(e.b));
  } else if constexpr (requires { requires Applies<E, op::Divide> && std::same_as<decltype(E::b), Constant>; }) {
    return node<op::Multiply>(as_product(e.a), 1 / e.b.number);
  } else {
    return e;
  }
}

/// The formula that kernels receive. Its tensors keep their order.
template <class M>
auto lowered(const M& mask) {
  return as_product(with_exact_positions(without_cancellation(mask)));
}

}  // namespace maskattn::detail
