// Numbers kept as factor * 2^exponent, which neither underflow nor overflow. They are a lane type, so every operation
// and its adjoint works on them as it is written.
#pragma once

#include <limits>
#include <numbers>
#include <utility>

#include "maskattn/expr/lane.hpp"

namespace maskattn::detail {

/// The exponent is any finite number, and the factor is near 1, or else zero, infinite or NaN. Ordinary numbers get
/// whole exponents, so their arithmetic rounds as it always does, and whole numbers stay exact.
///
/// Zero times anything is zero, because a mask's zero hides whatever it multiplies.
template <class L>
struct LogForm {
  using Scalar = typename L::Scalar;
  using Flags = decltype(std::declval<L>() < std::declval<L>());
  using F = LogForm;

  L factor;
  L exponent;

  LogForm() = default;
  /// For the constants of operations, which are near 1.
  MASKATTN_INLINE LogForm(Scalar number) : factor(number), exponent(0) {}
  MASKATTN_INLINE LogForm(L near_one, L power_of_two) : factor(near_one), exponent(power_of_two) {}

  /// x 2^exponent, for any x.
  static MASKATTN_INLINE F of(L x, L exponent = L(-0.0F)) {
    const L taken = take_exponent(x);
    return {x, exponent + taken};
  }

  /// exp(x). The exponent is limited, so that a sum of several stays finite.
  static MASKATTN_INLINE F exponential(L x) {
    const L most(1e30F);
    return {select(abs(x) < L(infinity), L(1), select(x < L(0), L(0), x)),
            select(abs(x) < most, x * L(std::numbers::log2e_v<Scalar>), select(x < L(0), -most, most))};
  }

  MASKATTN_INLINE L number() const { return select(factor == L(0), factor, factor * exp2(exponent)); }
  /// The natural logarithm of the magnitude, if that is finite and not zero.
  MASKATTN_INLINE L log_magnitude() const { return log2_magnitude() * L(std::numbers::ln2_v<Scalar>); }

  /// The product of two factors, in which zero hides even infinity and NaN.
  static MASKATTN_INLINE L times(L a, L b) { return select(a == L(0), L(0), select(b == L(0), L(0), a * b)); }

  friend MASKATTN_INLINE L sign_of(F a) { return a.factor; }

  friend MASKATTN_INLINE F operator-(F a) { return {-a.factor, a.exponent}; }
  friend MASKATTN_INLINE F operator+(F a, F b) {
    align(a, b);
    return of(a.factor + b.factor, a.exponent);
  }
  friend MASKATTN_INLINE F operator-(F a, F b) { return a + -b; }
  friend MASKATTN_INLINE F operator*(F a, F b) { return {times(a.factor, b.factor), a.exponent + b.exponent}; }
  friend MASKATTN_INLINE F operator/(F a, F b) { return {a.factor / b.factor, a.exponent - b.exponent}; }

  friend MASKATTN_INLINE Flags operator<(F a, F b) {
    align(a, b);
    return a.factor < b.factor;
  }
  friend MASKATTN_INLINE Flags operator<=(F a, F b) {
    align(b, a);  // as for b < a, so that `maximum` aligns only once
    return a.factor <= b.factor;
  }
  friend MASKATTN_INLINE Flags operator==(F a, F b) {
    align(a, b);
    return a.factor == b.factor;
  }
  friend MASKATTN_INLINE F select(Flags condition, F a, F b) {
    return {select(condition, a.factor, b.factor), select(condition, a.exponent, b.exponent)};
  }

  friend MASKATTN_INLINE F abs(F a) { return {abs(a.factor), a.exponent}; }
  friend MASKATTN_INLINE F copysign(F a, F b) { return {copysign(a.factor, b.factor), a.exponent}; }
  /// An odd exponent gives a 2 to the factor, so that the root of a square number is exact.
  friend MASKATTN_INLINE F sqrt(F a) {
    const L half = floor(a.exponent * L(0.5));
    return {sqrt(a.factor * exp2(a.exponent - half - half)), half};
  }
  friend MASKATTN_INLINE F reciprocal(F a) { return {L(1) / a.factor, -a.exponent}; }
  friend MASKATTN_INLINE F exp(F a) { return exponential(a.number()); }
  friend MASKATTN_INLINE F log(F a) {
    const L special = select(a.factor == L(0), L(-infinity), select(a.factor < L(0), L(not_a_number), a.factor));
    return of(select(L(0) < finite_or_zero(a.factor), a.log_magnitude(), special));
  }
  friend MASKATTN_INLINE F expm1(F a) {
    const L x = a.number();
    return select(L(40) < x, exponential(x), near_zero(a, 1, expm1(x)));
  }
  friend MASKATTN_INLINE F log1p(F a) {
    const L x = a.number();
    const F large = of(select(a.factor < L(infinity), a.log_magnitude(), a.factor));
    return select(splat<L>(1e20) < x, large, near_zero(a, 1, log1p(x)));
  }
  friend MASKATTN_INLINE F sin(F a) { return near_zero(a, 1, sin(a.number())); }
  friend MASKATTN_INLINE F cos(F a) { return of(cos(a.number())); }
  friend MASKATTN_INLINE F tanh(F a) { return near_zero(a, 1, tanh(a.number())); }
  friend MASKATTN_INLINE F erf(F a) { return near_zero(a, 2 * std::numbers::inv_sqrtpi, erf(a.number())); }

  /// A huge number is whole already, and a tiny one is rounded by its sign.
  friend MASKATTN_INLINE F floor(F a) {
    const L x = a.number();
    return select(L(0x1p53F) <= abs(x), a, of(select(x == L(0), select(a.factor < x, L(-1), x), floor(x))));
  }
  friend MASKATTN_INLINE F rint(F a) {
    const L x = a.number();
    return select(L(0x1p53F) <= abs(x), a, of(rint(x)));
  }
  friend MASKATTN_INLINE F fmod(F a, F b) { return of(fmod(a.number(), b.number())); }
  /// The product is rounded, as a number in log form has been already.
  friend MASKATTN_INLINE F fma(F a, F b, F c) { return a * b + c; }

  /// a to the power b, by the rules of the operation `Power`.
  template <class Power>
  static MASKATTN_INLINE F power(F a, F b) {
    a = of(a.factor, a.exponent);  // a product's factor may be large enough for its power to overflow
    const L p = b.number();
    const Flags is_product = Power::is_small_integer(p);
    const auto as_product = [&] { return of(Power::by_squaring(a.factor, p), a.exponent * p); };
    if (all_lanes(is_product)) return as_product();
    const L special = select(p < L(0), L(1) / abs(a.factor), abs(a.factor));  // of zero, infinity or NaN
    const Flags is_special = finite_or_zero(a.factor) == L(0);
    F any = exponential(select(is_special, L(0), times(p, a.log_magnitude())));
    any.factor = select(is_special, special, any.factor) * Power::sign(a.factor, p);
    if (!any_lane(is_product)) return any;
    return select(is_product, as_product(), any);
  }

 private:
  static constexpr Scalar infinity = std::numeric_limits<Scalar>::infinity();
  static constexpr Scalar not_a_number = std::numeric_limits<Scalar>::quiet_NaN();

  static MASKATTN_INLINE L finite_or_zero(L x) { return select(abs(x) < L(infinity), x, L(0)); }

  /// The value y of a function at a. Near zero that is `slope` times a to within rounding, which cannot underflow.
  static MASKATTN_INLINE F near_zero(F a, double slope, L y) {
    return select(abs(a.number()) < splat<L>(1e-20), F{a.factor * splat<L>(slope), a.exponent}, of(y));
  }

  MASKATTN_INLINE L log2_magnitude() const { return exponent + log2(abs(factor)); }

  /// Gives both numbers the larger exponent, which a zero does not count for. The other factor shrinks until it is
  /// negligible but no further, so it keeps its sign, and infinity stays infinite.
  static MASKATTN_INLINE void align(F& a, F& b) {
    a.exponent = select(a.factor == L(0), b.exponent, a.exponent);
    b.exponent = select(b.factor == L(0), a.exponent, b.exponent);
    const L negligible(std::numeric_limits<Scalar>::digits + 48);
    const L gap = abs(a.exponent - b.exponent);
    const L shrink = exp2(-select(gap < negligible, gap, negligible));
    const Flags a_is_lower = a.exponent < b.exponent;
    a.factor = select(a_is_lower, a.factor * shrink, a.factor);
    b.factor = select(a_is_lower, b.factor, b.factor * shrink);
    a.exponent = b.exponent = select(a_is_lower, b.exponent, a.exponent);
  }
};

}  // namespace maskattn::detail
