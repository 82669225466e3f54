// Element-wise functions as a user calls them: their values, their gradients and their names.
#include <cmath>
#include <maskattn/maskattn.hpp>
#include <numbers>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

TEST_CASE("functions of tensors share their names with those of numbers") {
  const T x = T::normal({3, 19}, Rng(1));
  const std::vector<double> xs = x.to_vector();
  const auto agrees = [&](const auto& f) {
    return distance(T(f(x)), T::generate(x.shape(), [&](Index i) { return f(xs[i]); })) < 1e-15;
  };
  CHECK(agrees([](const auto& a) { return sin(a) + 2 * cos(a); }));
  CHECK(agrees([](const auto& a) { return erf(a) + round(3 * a); }));
  CHECK(agrees([](const auto& a) { return expm1(a) * log1p(a * a); }));
  CHECK(agrees([](const auto& a) { return pow(a * a, -0.5) + pow(a, -2); }));
  CHECK(remainder(3.0, 4.0) == -1);  // still C's

  const double root = std::sqrt(2 / std::numbers::pi);
  CHECK(distance(T(gelu_tanh(x)), T(x * (1 + tanh(root * (x + 0.044715 * x * x * x))) / 2)) < 1e-15);
  CHECK(distance(T(rsqrt(T({3}, {4, 0.25, 1}))), {0.5, 2, 1}) == 0);
}

TEST_CASE("rounding and whole division of tensors are NumPy's") {
  CHECK(distance(Tensor<>(round(Tensor<>({5}, {0.5, 1.5, 2.5, -2.5, 2.75}))), {0, 2, 2, -2, 3}) == 0);
  const Tensor<> a({4}, {7, -7, 7.5, 0x1p100F});
  CHECK(distance(Tensor<>(a % 3), {1, 2, 1.5, 1}) == 0);
  CHECK(distance(Tensor<>(remainder(a, -3)), {-2, -1, -1.5, -2}) == 0);
  CHECK(distance(Tensor<>(10 % a), {3, -4, 2.5, 10}) == 0);
  CHECK(distance(Tensor<>(floor_divide(a, 2)), {3, -4, 3, 0x1p99}) == 0);
  CHECK(T(floor_divide(T::full({}, 1), 0.1)).item() == 9);  // 0.1 is a little more than a tenth
}

TEST_CASE("gradients of trigonometry, roots and remainders") {
  const T x = T::normal({3, 19}, Rng(1));
  const T y = T::normal({3, 19}, Rng(2));
  CHECK(check_gradients([](auto a, auto b) { return sin(a) * cos(b); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return erf(a) + gelu_tanh(b); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return expm1(a) + log1p(abs(b)); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return rsqrt(abs(a) + 1) + pow(abs(b) + 1, -0.5); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return (4 * a) % (round(b) + 0.5 + b / 16) + floor_divide(a, b); }, x, y));
}

TEST_CASE("activations have finite gradients at huge arguments") {
  Tape tape;
  const Var<> x = tape.variable(Tensor<>({4}, {-1e30F, -50, 50, 1e30F}));
  tape.backward(sum(gelu_tanh(x) + gelu(x) + erf(x) + tanh(x) + sigmoid(x)));
  CHECK(distance(x.grad(), {0, 0, 2, 2}) < 1e-7);
}

TEST_CASE("a normal tensor holds the numbers of its stream") {
  const Rng rng(5);
  const auto expected = Tensor<>::generate({33, 7}, [&](Index i) { return 0.02 * rng.normal(i); });
  CHECK(Tensor<>::normal({33, 7}, rng, 0.02).to_vector() == expected.to_vector());
}
