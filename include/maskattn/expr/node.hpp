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
  bool whole = false;           ///< A part of a mask that is a whole number if its constants and tensors are.
  int quotients = 0;            ///< How many of its terms divide such a number by an integer, as `pos::key / 2` does.
};

}  // namespace detail

/// A tensor, a variable, a mask, or a formula over them. Formulas own their operands, so `auto` may hold one.
template <class E>
concept Expression = std::same_as<decltype(E::kind), const detail::Kind>;

namespace detail {

struct Constant {
  static constexpr Kind kind{.whole = true};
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
/// Its adjoint passes the gradient on, or else gives exactly zero.
template <class Op>
concept Chooses = requires { Op::chooses; };
/// Whole operands give a whole result.
template <class Op>
concept KeepsWhole = requires { Op::keeps_whole; };
template <class Op>
concept DividesByInteger = requires { Op::by_integer; };
template <class Op>
concept Multiplies = requires { Op::multiplies; };
template <class Op>
concept Divides = requires { Op::divides; };
template <class Op>
concept KeepsZero = requires { Op::keeps_zero; };
/// Its derivative by its first operand may be infinite at zero.
template <class Op>
concept SteepAtZero = requires { Op::steep_at_zero; };

/// The kind of an operation's result. An operation of one operand has it as both, and `quotients` are the operands'.
template <class Op>
constexpr Kind kind_of(Kind a, Kind b, int quotients) {
  const Domain domain = a.domain == Domain::constant ? b.domain : a.domain;
  const bool whole = Smooth<Op> ? KeepsWhole<Op> && a.whole && b.whole : !Logical<Op>;
  // Scaling a quotient back, as in `pos::key / 4 * 4`, is as sure a sign of whole division as a second quotient.
  if (Multiplies<Op> && quotients > 0 && (a.domain == Domain::constant || b.domain == Domain::constant)) ++quotients;
  if (!KeepsWhole<Op>) quotients = DividesByInteger<Op> ? 1 : 0;
  return {.domain = domain,
          .predicate = Logical<Op> || (KeepsTruth<Op> && a.predicate && b.predicate),
          .differentiable = Smooth<Op> && (a.differentiable || b.differentiable),
          .whole = domain == Domain::mask && whole,
          .quotients = quotients};
}

/// Whether an operation suggests that its operands' quotients were meant to round down, as C++'s integers do.
template <class Op>
constexpr bool expects_whole_division([[maybe_unused]] int quotients) {
  if constexpr (requires { Op::most_quotients; }) {
    return quotients > Op::most_quotients;
  } else {
    return false;
  }
}

template <class Op, class A>
struct Unary {
  using Operation = Op;
  static constexpr int arity = 1;
  static constexpr Kind kind = kind_of<Op>(A::kind, A::kind, A::kind.quotients);
  A a;
};

template <class Op, class A, class B>
struct Binary {
  static_assert(A::kind.domain == B::kind.domain || A::kind.domain == Domain::constant ||
                    B::kind.domain == Domain::constant,
                "a tensor enters a mask through per_query, per_key, per_offset, per_head or per_pair");
  static_assert(
      !expects_whole_division<Op>(A::kind.quotients + B::kind.quotients),
      "/ keeps the fraction. For blocks write floor_divide(pos::key, 2), and for the fraction pos::key / 2.0");

  using Operation = Op;
  static constexpr int arity = 2;
  static constexpr Kind kind = kind_of<Op>(A::kind, B::kind, A::kind.quotients + B::kind.quotients);
  A a;
  B b;
};

template <class E>
concept UnaryNode = std::remove_const_t<E>::arity == 1;
template <class E>
concept BinaryNode = std::remove_const_t<E>::arity == 2;
/// A node whose operation is one of these.
template <class E, class... Ops>
concept Applies = (std::derived_from<typename std::remove_const_t<E>::Operation, Ops> || ...);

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

/// Lets a gradient through where `open` is not zero. Below a branch that was not taken, a derivative may be infinite or
/// NaN, and so would its product with the branch's gradient of zero be.
template <class L>
struct Gate {
  L open;
  MASKATTN_INLINE L operator()(L g) const { return select(sign_of(open) == 0, L(0), g); }
};

struct NoGate {
  MASKATTN_INLINE auto operator()(auto g) const { return g; }
};

/// Whether a node may leave an operand out of its result, as `where`, `maximum` and a factor of 0 or 1 do.
template <class E>
constexpr bool may_drop_operand() {
  if constexpr (BinaryNode<E>) {
    return Chooses<typename E::Operation> ||
           (Multiplies<typename E::Operation> && (decltype(E::a)::kind.predicate || decltype(E::b)::kind.predicate));
  } else {
    return Chooses<typename E::Operation>;
  }
}

/// The gate for an operand of the node `E`, whose gradient is `g`.
template <class E, class Outer, class L>
MASKATTN_INLINE auto gate_below(Outer outer, [[maybe_unused]] L g) {
  if constexpr (may_drop_operand<E>()) {
    return Gate<L>{outer(g)};
  } else {
    return outer;
  }
}

/// `g`, or zero where the value of `E` is zero whatever its variables are, as `slope * distance` is at distance 0.
template <class E, class T, class L>
MASKATTN_INLINE L unless_held_at_zero([[maybe_unused]] const T& values, L g) {
  if constexpr (!E::kind.differentiable) {
    return Gate<L>{values.value}(g);
  } else if constexpr (!BinaryNode<E> && !UnaryNode<E>) {
    return g;
  } else {
    using Op = typename E::Operation;
    if constexpr (Multiplies<Op>) g = unless_held_at_zero<decltype(E::b)>(values.b, g);
    if constexpr (Multiplies<Op> || Divides<Op> || KeepsZero<Op>) g = unless_held_at_zero<decltype(E::a)>(values.a, g);
    return g;
  }
}

/// Reverse-mode differentiation, unrolled by the compiler: hands each leaf its share of `g` through `accumulate`.
template <class E, class At, class T, class Outer = NoGate>
MASKATTN_INLINE void sweep([[maybe_unused]] E& e, [[maybe_unused]] const At& at, [[maybe_unused]] const T& values,
                           [[maybe_unused]] typename At::Lane g, [[maybe_unused]] Outer gate = {}) {
  if constexpr (!E::kind.differentiable) {
    return;
  } else if constexpr (BinaryNode<E>) {
    if constexpr (decltype(E::a)::kind.differentiable) {
      auto left = E::Operation::left(g, values.a.value, values.b.value, values.value);
      if constexpr (SteepAtZero<typename E::Operation>) left = unless_held_at_zero<decltype(E::a)>(values.a, left);
      sweep(e.a, at, values.a, left, gate_below<E>(gate, left));
    }
    if constexpr (decltype(E::b)::kind.differentiable) {
      auto right = E::Operation::right(g, values.a.value, values.b.value, values.value);
      sweep(e.b, at, values.b, right, gate_below<E>(gate, right));
    }
  } else if constexpr (UnaryNode<E>) {
    auto only = E::Operation::adjoint(g, values.a.value, values.value);
    if constexpr (SteepAtZero<typename E::Operation>) only = unless_held_at_zero<decltype(E::a)>(values.a, only);
    sweep(e.a, at, values.a, only, gate_below<E>(gate, only));
  } else {
    e.accumulate(at, gate(g));
  }
}

/// Both passes, for a result that a later step may have left out: where `g` is zero, so is every leaf's share.
template <class E, class At>
MASKATTN_INLINE void backpropagate(E& e, const At& at, typename At::Lane g) {
  sweep(e, at, trace(e, at), g, Gate<typename At::Lane>{g});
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

/// A leaf that a kernel supplies by itself, as it does the score. Like a constant, it has nothing to bind or to stage.
template <class E>
concept FromKernel = E::from_kernel;

struct KeepConstant {
  MASKATTN_INLINE Constant operator()(Constant number) const { return number; }
};

/// The same tree with `g(leaf)` for every constant and `f(leaf)` for every other leaf, called from left to right.
/// The kernel's own leaves stay.
MASKATTN_ANY_CALLER
template <class E, class F, class G = KeepConstant>
MASKATTN_INLINE auto map_leaves(const E& e, const F& f, const G& g = {}) {
  if constexpr (BinaryNode<E>) {
    return Binary<typename E::Operation, decltype(map_leaves(e.a, f, g)), decltype(map_leaves(e.b, f, g))>{
        map_leaves(e.a, f, g), map_leaves(e.b, f, g)};
  } else if constexpr (UnaryNode<E>) {
    return Unary<typename E::Operation, decltype(map_leaves(e.a, f, g))>{map_leaves(e.a, f, g)};
  } else if constexpr (std::same_as<E, Constant>) {
    return g(e);
  } else if constexpr (FromKernel<E>) {
    return e;
  } else {
    return f(e);
  }
}

/// Calls `f(leaf)` for every leaf but the constants and the kernel's own, from left to right.
MASKATTN_ANY_CALLER
template <class E, class F>
MASKATTN_INLINE void for_each_leaf(E& e, const F& f) {
  if constexpr (BinaryNode<E>) {
    for_each_leaf(e.a, f);
    for_each_leaf(e.b, f);
  } else if constexpr (UnaryNode<E>) {
    for_each_leaf(e.a, f);
  } else if constexpr (!std::same_as<std::remove_const_t<E>, Constant> && !FromKernel<E>) {
    f(e);
  }
}

/// The sum of `count(std::type_identity<Node>())` over all of a tree's nodes, leaves included.
template <class E, class Count>
constexpr int sum_over_nodes(Count count) {
  int sum = count(std::type_identity<std::remove_const_t<E>>{});
  if constexpr (UnaryNode<E> || BinaryNode<E>) sum += sum_over_nodes<decltype(E::a)>(count);
  if constexpr (BinaryNode<E>) sum += sum_over_nodes<decltype(E::b)>(count);
  return sum;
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
