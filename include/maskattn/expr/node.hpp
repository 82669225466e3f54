// Expression templates: the tree, and the traversals that evaluate, differentiate and bound it, or replace its leaves.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "maskattn/core/attributes.hpp"
#include "maskattn/expr/interval.hpp"
#include "maskattn/expr/lane.hpp"

namespace maskattn {
namespace detail {

/// What an expression ranges over: the elements of tensors, or the (head, query, key) triples of attention.
enum class Domain { constant, tensor, mask };

/// What is known of an expression from its type alone. Every node and leaf has one, named `kind`.
struct Kind {
  Domain domain = Domain::constant;
  bool predicate = false;       ///< Its values are 0 and 1.
  bool differentiable = false;  ///< A gradient can reach one of its leaves.
};

}  // namespace detail

/// A tensor, a variable, a mask, or a formula over them. Formulas own their operands, so `auto` may hold one.
template <class E>
concept Expression = std::same_as<decltype(E::kind), const detail::Kind>;

namespace detail {

struct Constant {
  static constexpr Kind kind{};
  double number;

  template <class At>
  MASKATTN_INLINE typename At::Lane load(const At& /*at*/) const {
    return splat<typename At::Lane>(number);
  }

  /// An interval that contains the constant both as a double and rounded to float.
  template <class Region>
  MASKATTN_HOST_DEVICE Interval bounds(const Region& /*region*/) const {
    if (!(std::abs(number) < 1e38)) return {};
    const double single = static_cast<float>(number);
    return {std::min(number, single), std::max(number, single)};
  }
};

template <class Op>
concept Smooth = !requires { Op::flat; };
template <class Op>
concept Logical = requires { Op::logical; };
template <class Op>
concept KeepsTruth = requires { Op::keeps_truth; };

template <class Op, class A>
struct Unary {
  using Operation = Op;
  static constexpr int arity = 1;
  static constexpr Kind kind{A::kind.domain, Logical<Op>, Smooth<Op>&& A::kind.differentiable};
  A a;
};

template <class Op, class A, class B>
struct Binary {
  static_assert(A::kind.domain == B::kind.domain || A::kind.domain == Domain::constant ||
                    B::kind.domain == Domain::constant,
                "a tensor enters a mask through per_query, per_key, per_offset, per_head or per_pair");

  using Operation = Op;
  static constexpr int arity = 2;
  static constexpr Kind kind{A::kind.domain == Domain::constant ? B::kind.domain : A::kind.domain,
                             Logical<Op> || (KeepsTruth<Op> && A::kind.predicate && B::kind.predicate),
                             Smooth<Op> && (A::kind.differentiable || B::kind.differentiable)};
  A a;
  B b;
};

template <class E>
concept UnaryNode = std::remove_const_t<E>::arity == 1;
template <class E>
concept BinaryNode = std::remove_const_t<E>::arity == 2;

/// The forward values of a node and its subtree, kept for the backward pass. Each arity has its own specialisation,
/// because nvcc 13.0 runs out of memory on empty members that are `[[no_unique_address]]`.
template <class L, class... Operands>
struct Trace {
  L value;
};

template <class L, class A>
struct Trace<L, A> {
  L value;
  A a;
};

template <class L, class A, class B>
struct Trace<L, A, B> {
  L value;
  A a;
  B b;
};

/// The forward pass. Each leaf supplies `load(at)`, where `At` is the calling kernel's type for a position.
/// The trace is built in place and is never const: otherwise GCC keeps it in memory and copies it at every level.
template <class E, class At>
MASKATTN_INLINE auto trace(const E& e, const At& at) {
  using L = typename At::Lane;
  if constexpr (BinaryNode<E>) {
    Trace<L, decltype(trace(e.a, at)), decltype(trace(e.b, at))> all{{}, trace(e.a, at), trace(e.b, at)};
    all.value = E::Operation::value(all.a.value, all.b.value);
    return all;
  } else if constexpr (UnaryNode<E>) {
    Trace<L, decltype(trace(e.a, at))> all{{}, trace(e.a, at)};
    all.value = E::Operation::value(all.a.value);
    return all;
  } else {
    return Trace<L>{e.load(at)};
  }
}

/// Reverse-mode differentiation, unrolled by the compiler: hands each leaf its share of `g` through `accumulate`.
template <class E, class At, class T>
MASKATTN_INLINE void sweep([[maybe_unused]] E& e, [[maybe_unused]] const At& at, [[maybe_unused]] const T& values,
                           [[maybe_unused]] typename At::Lane g) {
  if constexpr (!E::kind.differentiable) {
    return;
  } else if constexpr (BinaryNode<E>) {
    sweep(e.a, at, values.a, E::Operation::left(g, values.a.value, values.b.value, values.value));
    sweep(e.b, at, values.b, E::Operation::right(g, values.a.value, values.b.value, values.value));
  } else if constexpr (UnaryNode<E>) {
    sweep(e.a, at, values.a, E::Operation::adjoint(g, values.a.value, values.value));
  } else {
    e.accumulate(at, g);
  }
}

/// Bounds `e` over a region. An unbounded operand may be NaN, so its parent is unbounded too, or [0, 1] if a predicate.
template <class E, class Region>
MASKATTN_HOST_DEVICE Interval bounds(const E& e, const Region& region) {
  if constexpr (BinaryNode<E> || UnaryNode<E>) {
    const Interval unknown = E::kind.predicate ? Interval{0, 1} : Interval{};
    const Interval a = bounds(e.a, region);
    if constexpr (BinaryNode<E>) {
      const Interval b = bounds(e.b, region);
      return a.known() && b.known() ? E::Operation::bounds(a, b) : unknown;
    } else {
      return a.known() ? E::Operation::bounds(a) : unknown;
    }
  } else {
    return e.bounds(region);
  }
}

/// The same tree with `f(leaf)` for every leaf but the constants, called from left to right.
MASKATTN_ANY_CALLER
template <class E, class F>
MASKATTN_INLINE auto map_leaves(const E& e, const F& f) {
  if constexpr (BinaryNode<E>) {
    return Binary<typename E::Operation, decltype(map_leaves(e.a, f)), decltype(map_leaves(e.b, f))>{
        map_leaves(e.a, f), map_leaves(e.b, f)};
  } else if constexpr (UnaryNode<E>) {
    return Unary<typename E::Operation, decltype(map_leaves(e.a, f))>{map_leaves(e.a, f)};
  } else if constexpr (std::same_as<E, Constant>) {
    return e;
  } else {
    return f(e);
  }
}

/// Calls `f(leaf)` for every leaf but the constants, from left to right.
MASKATTN_ANY_CALLER
template <class E, class F>
MASKATTN_INLINE void for_each_leaf(E& e, const F& f) {
  if constexpr (BinaryNode<E>) {
    for_each_leaf(e.a, f);
    for_each_leaf(e.b, f);
  } else if constexpr (UnaryNode<E>) {
    for_each_leaf(e.a, f);
  } else if constexpr (!std::same_as<std::remove_const_t<E>, Constant>) {
    f(e);
  }
}

template <class T>
concept Operand = Expression<T> || std::is_arithmetic_v<T>;

template <class A, class B>
concept Operands = Operand<A> && Operand<B> && (Expression<A> || Expression<B>);

template <Operand T>
constexpr auto lift(T x) {
  if constexpr (Expression<T>) {
    return x;
  } else {
    return Constant{static_cast<double>(x)};
  }
}

template <class Op, class A>
constexpr auto node(A a) {
  return Unary<Op, A>{std::move(a)};
}

template <class Op, class A, class B>
constexpr auto node(A a, B b) {
  return Binary<Op, decltype(lift(a)), decltype(lift(b))>{lift(std::move(a)), lift(std::move(b))};
}

}  // namespace detail
}  // namespace maskattn
