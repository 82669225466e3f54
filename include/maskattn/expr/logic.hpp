// Comparisons, logic and choice. A predicate is an expression whose values are 0 and 1, and it has no gradient.
#pragma once

#include "maskattn/expr/arithmetic.hpp"

namespace maskattn {
namespace detail::op {

struct Test {
  static constexpr bool logical = true;
  static constexpr bool flat = true;
};

struct Less : Test {
  static constexpr const char* name = "<";
  static constexpr int most_quotients = 1;
  static MASKATTN_INLINE auto value(auto a, auto b) { return select(a < b, decltype(a){1}, {0}); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    return Interval::truth(a.high < b.low, a.low >= b.high);
  }
};

struct LessEqual : Test {
  static constexpr const char* name = "<=";
  static constexpr int most_quotients = 1;
  static MASKATTN_INLINE auto value(auto a, auto b) { return select(a <= b, decltype(a){1}, {0}); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    return Interval::truth(a.high <= b.low, a.low > b.high);
  }
};

struct Equal : Test {
  static constexpr const char* name = "==";
  static constexpr int most_quotients = 0;
  static MASKATTN_INLINE auto value(auto a, auto b) { return select(a == b, decltype(a){1}, {0}); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    return Interval::truth(a.high <= b.low && b.high <= a.low, a.high < b.low || b.high < a.low);
  }
};

struct Not : Test {
  static constexpr const char* name = "!";
  static MASKATTN_INLINE auto value(auto x) { return decltype(x){1} - x; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return Interval::truth(x.never(), x.always()); }
};

/// b where the predicate a holds and 0 elsewhere, even where b is not finite.
struct Keep {
  static constexpr const char* name = "only_if";
  static constexpr bool chooses = true;
  static constexpr bool keeps_truth = true;
  static MASKATTN_INLINE auto value(auto a, auto b) { return select(sign_of(a) == 0, {0}, b); }
  static MASKATTN_INLINE auto left(auto g, auto... /*a, b, y*/) { return decltype(g){0}; }
  static MASKATTN_INLINE auto right(auto g, auto a, auto /*b*/, auto /*y*/) { return value(a, g); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    if (a.never()) return {0, 0};
    return a.always() ? b : hull(b, {0, 0});
  }
};

/// The sum of two numbers of which one is zero, and so a choice of the other.
struct Either : Add {
  static MASKATTN_INLINE auto value(auto a, auto b) { return select(sign_of(a) == 0, b, a); }
};

}  // namespace detail::op

template <class E>
concept Predicate = Expression<E> && E::kind.predicate;

template <Predicate A>
constexpr auto operator!(A a) {
  return detail::node<detail::op::Not>(std::move(a));
}

template <Predicate A, Predicate B>
constexpr auto operator&&(A a, B b) {
  return std::move(a) * std::move(b);
}

template <Predicate A, Predicate B>
constexpr auto operator||(A a, B b) {
  return maximum(std::move(a), std::move(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator<(A a, B b) {
  return detail::node<detail::op::Less>(std::move(a), std::move(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator<=(A a, B b) {
  return detail::node<detail::op::LessEqual>(std::move(a), std::move(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator>(A a, B b) {
  return detail::node<detail::op::Less>(std::move(b), std::move(a));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator>=(A a, B b) {
  return detail::node<detail::op::LessEqual>(std::move(b), std::move(a));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator==(A a, B b) {
  return detail::node<detail::op::Equal>(std::move(a), std::move(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator!=(A a, B b) {
  return !detail::node<detail::op::Equal>(std::move(a), std::move(b));
}

/// `a` where the condition holds, and `b` elsewhere. The side not taken has no part in the value or in any gradient,
/// even if it is infinite or NaN.
template <Predicate C, detail::Operand A, detail::Operand B>
constexpr auto where(const C& condition, A a, B b) {
  using detail::op::Keep;
  return detail::node<detail::op::Either>(detail::node<Keep>(condition, std::move(a)),
                                          detail::node<Keep>(!condition, std::move(b)));
}

}  // namespace maskattn
