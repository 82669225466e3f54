// Squares, roots and powers.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "maskattn/expr/exponentials.hpp"
#include "maskattn/expr/piecewise.hpp"

namespace maskattn {
namespace detail::op {

// In every rule, a and b (or x) are the operands, y is the result and g is the gradient of y.

struct Square {
  static constexpr const char* name = "square";
  static constexpr bool keeps_zero = true;
  static constexpr bool keeps_whole = true;
  static MASKATTN_INLINE auto value(auto x) { return x * x; }
  static MASKATTN_INLINE auto adjoint(auto g, auto x, auto /*y*/) { return g * (x + x); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Square>(Abs::bounds(x)); }
};

struct Sqrt {
  static constexpr const char* name = "sqrt";
  static constexpr int cost = 10;
  static constexpr bool keeps_zero = true;
  static constexpr bool steep_at_zero = true;
  static MASKATTN_INLINE auto value(auto x) { return sqrt(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return g / (y + y); }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Sqrt>(x); }
};

struct Rsqrt {
  static constexpr const char* name = "rsqrt";
  static constexpr int cost = 16;
  static MASKATTN_INLINE auto value(auto x) { return decltype(x){1} / sqrt(x); }
  static MASKATTN_INLINE auto adjoint(auto g, auto /*x*/, auto y) { return decltype(g){-0.5} * g * y * y * y; }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval x) { return monotone_bounds<Rsqrt>(x); }
};

/// a to the power b. If a is negative, b must be an integer. Whole powers are products, and so are exact.
struct Power {
  static constexpr const char* name = "pow";
  static constexpr int cost = 64;
  static constexpr bool steep_at_zero = true;
  static constexpr bool exponential = true;
  static constexpr bool keeps_whole = true;
  template <class L>
  static MASKATTN_INLINE L value(L a, L b) {
    if constexpr (requires { L::template power<Power>(a, b); }) {
      return L::template power<Power>(a, b);
    } else {
      const auto is_product = is_small_integer(b);
      const L product = any_lane(is_product) ? by_squaring(a, b) : a;
      if (all_lanes(is_product)) return product;
      return select(is_product, product, select(b == L{0.5}, sqrt(a), by_logarithm(a, b)));
    }
  }
  static MASKATTN_INLINE auto left(auto g, auto a, auto b, auto /*y*/) { return of_base<Power>(g, a, b); }
  static MASKATTN_INLINE auto right(auto g, auto a, auto /*b*/, auto y) {
    return select(sign_of(y) == 0, {0}, g * y * log(a));
  }
  static MASKATTN_HOST_DEVICE Interval bounds(Interval a, Interval b) {
    if (a.low > 0) return Exp::bounds(Multiply::bounds(b, Log::bounds(a)));
    if (b.low != b.high || b.low < 1 || b.low > 16 || b.low != std::floor(b.low)) return {};
    const Interval base = std::floor(b.low / 2) * 2 == b.low ? Abs::bounds(a) : a;
    const auto raised = [&](double x) { return by_squaring<ScalarLane<double>>(x, b.low).number; };
    const Interval power = Interval::rounded(raised(base.low), raised(base.high));
    return {power.low, power.high == 0 && base.high > 0 ? 1e-37 : power.high};
  }

  static constexpr int bits = 6;  ///< No higher power of a whole number is exact, even in double precision.

  /// The gradient of a.
  template <class Op, class L>
  static MASKATTN_INLINE L of_base(L g, L a, L b) {
    return select(sign_of(b) == 0, {0}, g * b * Op::value(a, b - L{1}));
  }

  template <class L>
  static MASKATTN_INLINE auto is_small_integer(L b) {
    return select(abs(b) < L{1 << bits}, floor(b), {0}) == b;
  }

  template <class L>
  static MASKATTN_INLINE L by_squaring(L a, L b) {
    L product{1};
    L rest = abs(b);
    for (int bit = 0; bit < bits; ++bit) {
      const L half = floor(rest * L{0.5});
      product = select(half + half == rest, product, product * a);
      a = a * a;
      rest = half;
    }
    return select(b < L{0}, L{1} / product, product);
  }

  template <class L>
  static MASKATTN_INLINE L by_logarithm(L a, L b) {
    return sign(a, b) * select(abs(a) == L{1}, {1}, real_power(abs(a), b));
  }

  /// Of the result: 1, -1 or NaN.
  template <class L>
  static MASKATTN_INLINE L sign(L a, L b) {
    const L half = b * L{0.5};
    const L not_a_number = splat<L>(std::numeric_limits<double>::quiet_NaN());
    return select(a < L{0}, select(floor(half) == half, {1}, select(floor(b) == b, {-1}, not_a_number)), {1});
  }
};

/// The same where b is a constant. All lanes then take one branch, and a whole power costs only its own products.
struct FixedPower : Power {
  static constexpr int cost = 16;
  template <class L>
  static MASKATTN_INLINE L value(L a, L b) {
    if constexpr (requires { b.front(); }) {
      const auto size = std::abs(b.front());
      if (b.front() == 2) return a * a;
      if (b.front() == 3) return a * a * a;
      if (b.front() == -1) return L{1} / a;
      L y{1};
      if (size < (1 << bits) && size == static_cast<int>(size)) {
        for (int rest = static_cast<int>(size); rest > 0; rest /= 2, a = a * a) {
          if (rest % 2 == 1) y = y * a;
        }
      } else if (size == 0.5F) {
        y = sqrt(a);
      } else {
        return by_logarithm(a, b);
      }
      return b.front() < 0 ? L{1} / y : y;
    } else {
      return Power::value(a, b);
    }
  }
  static MASKATTN_INLINE auto left(auto g, auto a, auto b, auto /*y*/) { return of_base<FixedPower>(g, a, b); }
};

}  // namespace detail::op

template <Expression A>
constexpr auto square(A a) {
  return detail::node<detail::op::Square>(std::move(a));
}

template <Expression A>
constexpr auto sqrt(A a) {
  return detail::node<detail::op::Sqrt>(std::move(a));
}

/// 1 / sqrt(x)
template <Expression A>
constexpr auto rsqrt(A a) {
  return detail::node<detail::op::Rsqrt>(std::move(a));
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto pow(A a, B b) {
  using Op = std::conditional_t<Expression<B>, detail::op::Power, detail::op::FixedPower>;
  return detail::node<Op>(std::move(a), std::move(b));
}

}  // namespace maskattn
