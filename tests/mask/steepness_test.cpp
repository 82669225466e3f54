// The bounds on a formula's derivatives, and on a mask's logarithm, against their values at single points.
#include <maskattn/core/random.hpp>
#include <maskattn/mask/fading.hpp>

#include "support/numbers.hpp"

using namespace maskattn;

namespace {

struct Point {
  using Lane = detail::ScalarLane<double>;
};

/// A variable that lies in an interval.
struct Unknown {
  static constexpr detail::Kind kind{.domain = detail::Domain::mask, .differentiable = true};
  detail::Interval range;
  double value;
  double* slope;

  Point::Lane load(const Point& /*at*/) const { return value; }
  void accumulate(const Point& /*at*/, Point::Lane g) const { *slope += std::abs(g.number); }
  detail::Interval bounds(const detail::Region& /*region*/) const { return range; }
};

/// Checks `f(a, b)` at drawn points of drawn intervals. Most of its bounds must be finite.
void check_slopes(const char* name, const auto& f) {
  INFO(name);
  int bounded = 0;
  int escapes = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const Rng rng(trial);
    double slope = 0;
    const auto unknown = [&](Index i) {
      const double low = 3 * rng.normal(3 * i);
      const double size = std::exp(rng.normal(3 * i + 1) - 1);
      return Unknown{{low, low + size}, low + size * rng.uniform(3 * i + 2), &slope};
    };
    const auto formula = f(unknown(0), unknown(1));
    const auto values = detail::trace(formula, Point{});
    detail::sweep(formula, Point{}, values, 1);
    const double value = values.value.number;
    const double steepest = detail::steepness(formula, detail::Region{}).slope;
    const double forward = detail::log_bounds<detail::Pass::forward>(formula, {}).high;
    const double backward = detail::log_bounds<detail::Pass::backward>(formula, {}).high;
    bounded += std::isfinite(steepest) ? 1 : 0;
    constexpr double room = 1 + 1e-9;
    const auto count_unless = [&](double bound, bool holds) { escapes += bound < support::infinity && !holds ? 1 : 0; };
    count_unless(steepest, slope <= room * steepest);
    count_unless(forward, value >= 0 && value <= room * std::exp(forward));
    count_unless(backward, value + slope <= room * std::exp(backward));
  }
  CHECK(escapes == 0);
  CHECK(bounded >= 140);
}

}  // namespace

#define CHECK_SLOPES(...) check_slopes(#__VA_ARGS__, [](auto a, [[maybe_unused]] auto b) { return __VA_ARGS__; })

TEST_CASE("every operation's adjoint bounds its derivative on intervals") {
  CHECK_SLOPES(a * b - a / b + -b);
  CHECK_SLOPES(maximum(a, b) * minimum(a, 2 * b));
  CHECK_SLOPES(abs(a) + relu(b) + floor(a) * b);
  CHECK_SLOPES(where(a < b, square(a), sin(b) * cos(a)));
  CHECK_SLOPES(tanh(a) + erf(b));
  CHECK_SLOPES(gelu(a) + gelu_tanh(b));
  CHECK_SLOPES(silu(a) + softplus(b));
  CHECK_SLOPES(sqrt(a) + rsqrt(a) + log(a));
  CHECK_SLOPES(expm1(a) + log1p(b));
  CHECK_SLOPES(pow(a, 3) + pow(b, 2));
  CHECK_SLOPES(pow(abs(a) + 1, b));
  CHECK_SLOPES(a % b);
}

TEST_CASE("a mask's logarithm is bounded through products, sums and choices") {
  CHECK_SLOPES(exp(a * b) * sigmoid(a - 3 * b));
  CHECK_SLOPES(exp(a) + sigmoid(b) * relu(a));
  CHECK_SLOPES(maximum(exp(-square(a)), exp(b)));
  CHECK_SLOPES(where(a < 0, exp(b), sigmoid(a)) * b);
}
