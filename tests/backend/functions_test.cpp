// The accuracy of the vectorised functions against double precision. Define FLOAT_STEP as 1 to try every float.
#include <array>
#include <bit>
#include <maskattn/backend/cpu/normal.hpp>
#include <maskattn/expr/functions.hpp>
#include <numbers>

#include "support/numbers.hpp"

#ifndef FLOAT_STEP
#define FLOAT_STEP 40009
#endif

namespace accuracy {

namespace op = maskattn::detail::op;
using maskattn::Index;
using maskattn::Rng;
using support::infinity;
using Floats = maskattn::detail::Lanes<float>;

constexpr float largest = std::numeric_limits<float>::max();
constexpr float endless = std::numeric_limits<float>::infinity();
constexpr float undefined = std::numeric_limits<float>::quiet_NaN();
const std::vector<float> special{0,  -0.0F, 1,       -1,       0.5,     -2.5,     0.1F,
                                 -3, 88.7F, largest, -largest, endless, -endless, undefined};

template <class S>
bool identical(S a, S b) {
  return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
}

/// The error in units of the last place. Zeros, infinities and NaN must be right, but a tiny result may be flushed.
double ulps(float found, double exact) {
  if (exact == 0 || !(std::abs(exact) <= largest)) {
    const double limit = std::abs(exact) > largest ? exact * infinity : exact;
    return identical<double>(found, limit) ? 0 : infinity;
  }
  if (std::abs(exact) < 2e-38 && std::abs(found) < 2e-38) return 0;
  return std::isnan(found) ? infinity : std::abs(found - exact) / std::ldexp(1.0, std::ilogb(exact) - 23);
}

/// The worst error at these numbers. Neighbouring lanes differ, so they may take different branches.
double worst_at(const std::vector<float>& xs, const auto& vectorised, double (*exact)(double)) {
  double worst = 0;
  std::array<float, Floats::width> ys{};
  for (Index first = 0; first < std::ssize(xs); first += Floats::width) {
    const Index count = std::min(Floats::width, std::ssize(xs) - first);
    vectorised(Floats::load(&xs[first], count)).store(ys.data());
    for (Index i = 0; i < count; ++i) worst = std::max(worst, ulps(ys[i], exact(xs[first + i])));
  }
  return worst;
}

/// The same at the special numbers, and at floats of every size and sign.
double worst_of(const auto& vectorised, double (*exact)(double)) {
  double worst = worst_at(special, vectorised, exact);
  std::vector<float> xs(1000);
  for (std::uint64_t bits = Rng(1).bits() % FLOAT_STEP; bits >> 32 == 0;) {
    for (float& x : xs) x = std::bit_cast<float>(static_cast<std::uint32_t>(bits += FLOAT_STEP));
    worst = std::max(worst, worst_at(xs, vectorised, exact));
  }
  return worst;
}

template <class Op>
Floats value_of(Floats x) {
  return Op::value(x);
}

template <class Op>
Floats slope_of(Floats x) {
  return Op::adjoint(Floats(1), x, Op::value(x));
}

/// Python's `divmod`, from the exact remainder of a division that rounds towards zero.
template <class S>
std::pair<S, S> divmod(S a, S b) {
  const S rest = std::fmod(a, b);
  if (b == 0 || std::isnan(rest)) return {b == 0 ? a / b : rest, rest};
  const bool signs_differ = rest != 0 && (rest < 0) != (b < 0);
  const long double quotient = std::round((static_cast<long double>(a) - rest) / b) - (signs_differ ? 1 : 0);
  const S rounded = std::isinf(a / b) ? a / b : static_cast<S>(quotient);
  return {std::copysign(rounded, a / b), std::copysign(signs_differ ? rest + b : rest, b)};
}

/// Remainders must be exact, and so must quotients as far as the scalar has every whole number.
template <class L>
int wrong_divisions() {
  using S = typename L::Scalar;
  int wrong = 0;
  const auto check = [&](S a, S b) {
    const auto [quotient, rest] = divmod(a, b);
    const S found = op::FloorDivide::value(L(a), L(b)).front();
    const bool close =
        std::abs(found) > 0x1p24 && std::abs(found / quotient - 1) <= 2 * std::numeric_limits<S>::epsilon();
    wrong += (close || identical(found, quotient)) && identical(op::Remainder::value(L(a), L(b)).front(), rest) ? 0 : 1;
  };
  for (const float a : special) {
    for (const float b : special) check(a, b);
  }
  for (int i = 0; i < 20'000; ++i) {
    const auto draw = [&](int n) { return static_cast<S>(Rng(i).normal(n) * std::exp(8 * Rng(i).normal(n + 1))); };
    check(draw(0), draw(2));
    check(std::round(draw(0)) * draw(2), draw(2));  // next to a multiple, where a / b may round up to it
  }
  return wrong;
}

template <class S>
bool has_scalar_bits(Index count, const Rng& rng, double deviation) {
  std::vector<S> filled(count);
  maskattn::detail::fill_normal(std::span(filled), rng, deviation);
  Index i = 0;
  return std::ranges::all_of(filled, [&](S x) { return identical(x, static_cast<S>(deviation * rng.normal(i++))); });
}

TEST_CASE("single precision is good to a few units in the last place, over its whole range") {
  CHECK(worst_of(value_of<op::Exp>, std::exp) < 6);
  CHECK(worst_of(value_of<op::Expm1>, std::expm1) < 6);
  CHECK(worst_of(value_of<op::Log>, std::log) < 2);
  CHECK(worst_of(value_of<op::Log1p>, std::log1p) < 2.5);
  CHECK(worst_of(value_of<op::Sin>, std::sin) < 3);
  CHECK(worst_of(value_of<op::Cos>, std::cos) < 3);
  CHECK(worst_of(value_of<op::Tanh>, std::tanh) < 8);
  CHECK(worst_of(value_of<op::Erf>, std::erf) < 8);
  CHECK(worst_of(value_of<op::Round>, std::nearbyint) == 0);
  CHECK(worst_of(value_of<op::Rsqrt>, [](double x) { return 1 / std::sqrt(x); }) < 2);
  CHECK(worst_of(value_of<op::Sigmoid>, [](double x) { return 1 / (1 + std::exp(-x)); }) < 6);
  CHECK(worst_of(value_of<op::Softplus>, [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }) < 6);
  CHECK(worst_of(slope_of<op::Sigmoid>, [](double x) { return 0.5 / (1 + std::cosh(x)); }) < 8);
}

TEST_CASE("sine and cosine keep their digits next to their zeros") {
  std::vector<float> angles(100'000);
  for (int i = 0; i < std::ssize(angles); ++i) angles[i] = static_cast<float>(7 * i * std::numbers::pi / 2);
  CHECK(worst_at(angles, value_of<op::Sin>, std::sin) < 3);
  CHECK(worst_at(angles, value_of<op::Cos>, std::cos) < 3);
}

TEST_CASE("a power's error does not grow with the size of its result") {
  const auto fixed = [](float b) { return [b](Floats x) { return op::FixedPower::value(abs(x), Floats(b)); }; };
  const auto general = [](Floats x) { return op::Power::value(abs(x), Floats(-0.25)); };
  CHECK(worst_of(fixed(1.5), [](double x) { return std::pow(std::abs(x), 1.5); }) < 6);
  CHECK(worst_of(fixed(-0.5), [](double x) { return std::pow(std::abs(x), -0.5); }) < 2);
  CHECK(worst_of(fixed(5), [](double x) { return std::pow(std::abs(x), 5); }) < 4);
  CHECK(worst_of(general, [](double x) { return std::pow(std::abs(x), -0.25); }) < 6);
}

TEST_CASE("whole division and its remainder are Python's, for any quotient and sign") {
  CHECK(wrong_divisions<Floats>() == 0);
  CHECK(wrong_divisions<maskattn::detail::Lanes<double>>() == 0);
  CHECK(wrong_divisions<maskattn::detail::ScalarLane<float>>() == 0);
}

TEST_CASE("normal numbers in bulk have the bits of those drawn one by one") {
  for (const double deviation : {1.0, 0.02, -3e9}) CHECK(has_scalar_bits<float>(1'000'003, Rng(1), deviation));
  for (const double deviation : {0.0, 1e-39}) CHECK(has_scalar_bits<float>(1000, Rng(2), deviation));
  for (const Index count : {0, 1, 64, 65, 20'000}) {
    CHECK(has_scalar_bits<float>(count, Rng(3), 1));
    CHECK(has_scalar_bits<double>(count, Rng(3), 0.02));
  }
}

}  // namespace accuracy
