// Operations that move numbers about, reductions along an axis, and the gradients that they share without a copy.
#include <maskattn/maskattn.hpp>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

T counting(const Shape& shape) {
  return T::generate(shape, [](Index i) { return i; });
}

}  // namespace

TEST_CASE("one element is read and written by its index") {
  T x = counting({2, 1, 2, 1, 3, 2});
  CHECK(x.at({1, 0, 0, 0, 2, 1}) == 17);
  CHECK(V(x).at({-1, -1, -1, -1, -1, -2}) == 22);
  x.transposed(0, -1).set({1, 0, 1, 0, 0, 0}, -5);
  CHECK(x.reshape({-1}).at({7}) == -5);
  CHECK(T::full({}, 3).at({}) == 3);
  CHECK(distance(counting({2, 3}).entry(1, -1), {2, 5}) == 0);

  CHECK_ERROR(counting({2, 3}).at({1, 3}), "the index [1, 3] lies outside shape [2, 3]");
  CHECK_ERROR(counting({2, 3}).at({1}), "the index [1] needs one number for each axis of [2, 3]");
  CHECK_ERROR(counting({2, 3}).entry(0, 2), "entry: 2 lies outside axis 0 of [2, 3]");
  CHECK_ERROR(counting({3}).broadcast_to({2, 3}).set({0, 0}, 1), "read-only");

  Tape tape;
  const V loss = sum(square(tape.variable(x)));
  x.set({0, 0, 0, 0, 0, 0}, 1);
  CHECK_ERROR(tape.backward(loss), "but set has changed it");
}

TEST_CASE("braces index the last axes of a view") {
  const T x = counting({2, 3});
  CHECK(x.view()[{1, 2}] == x.at({1, 2}));
  CHECK(x.view()[{0, 0, 1, 1}] == x.at({1, 1}));
}

TEST_CASE("a long sum of tiny transposed matrices does not drift") {
  CHECK(distance(mean(transpose(Tensor<>::full({300'000, 2, 2}, 0.1)), 0), {0.1, 0.1, 0.1, 0.1}) < 1e-6);
}

TEST_CASE("reshape, permute, transpose, flip and broadcast_to have NumPy's meaning") {
  const T x = counting({2, 3, 2});
  CHECK(reshape(x, {-1, 4}).shape() == Shape{3, 4});
  CHECK(reshape(counting({0, 3}), {-1, 6}).shape() == Shape{0, 6});
  CHECK(permute(x, {2, 0, 1}).shape() == Shape{2, 2, 3});
  CHECK(distance(permute(x, {-1, 0, 1}), {0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11}) == 0);
  CHECK(distance(transpose(x, 0, 1), {0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11}) == 0);
  CHECK(distance(flip(x, 1), {4, 5, 2, 3, 0, 1, 10, 11, 8, 9, 6, 7}) == 0);
  CHECK(distance(flip(counting({2, 2})), {3, 2, 1, 0}) == 0);
  CHECK(flip(counting({0, 2}), 0).shape() == Shape{0, 2});
  CHECK(distance(broadcast_to(counting({2, 1}), {2, 2, 2}), {0, 0, 1, 1, 0, 0, 1, 1}) == 0);

  CHECK_ERROR(reshape(x, {-1, 5}), "reshape: [2, 3, 2] and [-1, 5] differ in size");
  CHECK_ERROR(reshape(x, {-1, -1}), "only one size may be negative");
  CHECK_ERROR(reshape(counting({0, 3}), {-1, 0}), "could be any size");
  CHECK_ERROR(permute(x, {0, 1, -2}), "permute: [0, 1, -2] does not name each axis of [2, 3, 2] once");
  CHECK_ERROR(permute(x, {0, 1}), "does not name each axis");
  CHECK_ERROR(transpose(x, 0, 3), "transpose: shape [2, 3, 2] has no axis 3");
  CHECK_ERROR(flip(x, -4), "flip: shape [2, 3, 2] has no axis -4");
  CHECK_ERROR(broadcast_to(x, {2, 3, 4}), "shape [2, 3, 2] does not broadcast to [2, 3, 4]");
}

TEST_CASE("stack, split and pad have NumPy's meaning") {
  const T x = counting({2, 3});
  CHECK(stack<D>({x, x + 10}, -1).shape() == Shape{2, 3, 2});
  CHECK(distance(stack(std::vector<T>{x, x + 10}, 1), {0, 1, 2, 10, 11, 12, 3, 4, 5, 13, 14, 15}) == 0);
  CHECK(distance(stack({sum(x), max(x)}), {15, 5}) == 0);
  CHECK(distance(split(x, 3, 1)[2], {2, 5}) == 0);
  const std::vector<V> parts = split(x, {1, -1}, -1);
  CHECK(distance(concatenate(parts, -1), x) == 0);
  CHECK(distance(parts.at(1), {1, 4}) == 0);
  CHECK(split(x, {2}).at(1).shape() == Shape{0, 3});
  CHECK(distance(pad(x, {{1, 0}, {0, 1}}, -1), {-1, -1, -1, -1, 0, 1, 2, -1, 3, 4, 5, -1}) == 0);
  CHECK(pad(x, {{1, 2}}).shape() == Shape{5, 6});
  CHECK(distance(pad(x, -1, {.before = 1}), {0, 0, 1, 2, 0, 3, 4, 5}) == 0);

  CHECK_ERROR(stack<D>({x, x.transposed()}), "stack: part 1 has shape [3, 2] but part 0 has [2, 3]");
  CHECK_ERROR(stack<D>({x}, 3), "no place for a new axis 3");
  CHECK_ERROR(stack<D>({counting({1, 1, 1, 1, 1, 1})}), "6 axes already");
  CHECK_ERROR(split(x, 2, 1), "split: axis 1 of [2, 3] does not divide into 2 equal parts");
  CHECK_ERROR(split(x, {2, 1}, 1), "split: the index 1 lies outside 2 to 3");
  CHECK_ERROR(pad(x, 0, {-1, 0}), "pad: axis 0 cannot gain -1 and 0 entries");
  CHECK_ERROR(pad(x, {{1, 1}, {1, 1}, {1, 1}}), "pad: 3 widths for shape [2, 3]");
}

TEST_CASE("large parts are joined side by side") {
  const T a = noise({301, 500});
  const T b = noise({301, 3}, 2);
  const T both = concatenate<D>({a, b}, 1).value();
  CHECK(distance(both.slice(1, 0, 500), a) == 0);
  CHECK(distance(both.slice(1, 500, 3), b) == 0);
}

TEST_CASE("gradients of operations that move numbers") {
  const T x = noise({2, 3, 1, 4, 2});
  const auto check = [&](const std::function<V(const V&)>& f) {
    const GradientReport report = check_gradients(f, x);
    CHECK_MESSAGE(report.passed, report);
  };
  check([](const V& v) { return permute(v, {3, 0, -1, 2, 1}); });
  check([](const V& v) { return reshape(transpose(v, 0, 3), {-1, 3}); });
  check([](const V& v) { return flip(v, 1) * flip(v); });
  check([](const V& v) { return broadcast_to(v, {2, 2, 3, 5, 4, 2}); });
  check([](const V& v) { return stack<D>({v, square(v), v}, 2); });
  check([](const V& v) { return concatenate(split(v, {1, 3}, 3), 3) * v; });
  check([](const V& v) { return split(v, 3, 1)[2]; });  // the other parts get no gradient
  check([](const V& v) { return pad(v, {{1, 2}}, 7); });
}

TEST_CASE("a gradient that is shared is not changed by what is added to one of its holders") {
  const T x = noise({3, 4});
  const T w = noise({4, 4}, 2);
  const auto check = [&](const std::function<V(const V&, const V&)>& f) {
    const GradientReport report = check_gradients(f, x, w);
    CHECK_MESSAGE(report.passed, report);
  };
  check([](const V& a, const V& m) -> V {
    const V p = tanh(a);
    const V q = linear(a, m, {}, {.relu = true});  // whose adjoint likes to work in place
    const V earlier = p * q;
    const V both = p + q + p;
    return both * earlier;
  });
  check([](const V& a, const V& m) -> V {
    const V p = tanh(a);
    return V(p + linear(a, m, {}, {.relu = true}));
  });
  check([](const V& a, const V& /*m*/) -> V {
    const V p = tanh(a);
    const auto spoiling = [](T dy) { return dy *= 2; };
    return p + custom_operation(2 * a.value(), spoiling, a);
  });
  check([](const V& a, const V& m) -> V {
    const V p = matmul(a, m);
    const V total = sum(p * p, 0);
    return total + sum(p, 0);  // whose gradient is a broadcast
  });
}

TEST_CASE("backward from a gradient of the caller's neither changes it nor keeps it") {
  Tape tape;
  const V a = tape.variable(counting({3}));
  const V b = tape.variable(counting({3}));
  T dy({3}, {1, 2, 3});
  const V twice = 2 * b;
  tape.backward(a + twice + twice, dy);
  CHECK(distance(dy, {1, 2, 3}) == 0);
  dy.assign(0);
  CHECK(distance(a.grad(), {1, 2, 3}) == 0);
  CHECK(distance(b.grad(), {4, 8, 12}) == 0);
  CHECK_ERROR(tape.backward(a * 2, counting({2})), "the value has shape [3] but its gradient [2]");

  tape.backward(sum(V(a + b) * counting({3})));
  tape.backward(sum(a));
  CHECK(distance(a.grad(), {2, 4, 6}) == 0);
  CHECK(distance(b.grad(), {4, 9, 14}) == 0);

  dy.assign(1);
  const V spoils = custom_operation(
      a.value(), [dy](const T& g) { return T(dy).assign(2 * g).clone(); }, a);
  CHECK_ERROR(tape.backward(spoils + b, dy), "this pass has written to dy");
}

TEST_CASE("variance, logsumexp and softmax along any axis") {
  const T x({2, 3}, {1, 2, 6, 3, 3, 3});
  CHECK(distance(variance(x, 1), {14.0 / 3, 0}) < 1e-14);
  CHECK(distance(variance(x + 1e9, 0, {.ddof = 1}), {2, 0.5, 4.5}) < 1e-14);
  CHECK(distance(variance(x), {14.0 / 6}) < 1e-14);
  CHECK(distance(variance(x, {}), {14.0 / 6}) < 1e-14);
  CHECK(distance(V(logsumexp(x + 1000, 1) - 1000), V(log(sum(exp(x), 1)))) < 1e-12);
  CHECK(distance(softmax(x + 1000, 0), V(exp(x) / sum(exp(x), 0))) < 1e-14);

  constexpr double inf = support::infinity;
  const T edges({3, 2}, {-inf, -inf, inf, 0, -inf, 5});
  CHECK(logsumexp(edges, 1).value().to_vector() == std::vector{-inf, inf, 5.0});
  CHECK(logsumexp(counting({0})).item() == -inf);
  CHECK(softmax(counting({2, 0})).shape() == Shape{2, 0});

  const T deep = noise({3, 2, 17});
  for (const int axis : {0, 1, -1}) {
    CHECK(check_gradients([&](const V& v) { return variance(v, axis, {.ddof = 1}); }, deep));
    CHECK(check_gradients([&](const V& v) { return logsumexp(v, axis) + min(v, axis); }, deep));
    CHECK(check_gradients([&](const V& v) { return softmax(v, axis) + log_softmax(2 * v, axis); }, deep));
    CHECK(check_gradients([&](const V& v) { return transpose(softmax(v, axis)) * transpose(log_softmax(v, axis)); },
                          deep));
  }

  CHECK_ERROR(variance(x, 0, {.ddof = 2}), "variance: shape [2, 3] has 2 numbers for each result, but ddof is 2");
  CHECK_ERROR(softmax(x, 2), "softmax: shape [2, 3] has no axis 2");
  CHECK_ERROR(min(counting({0, 2}), 0), "min: shape [0, 2] has no element to choose");
}

TEST_CASE("a softmax's row of NaN that nothing uses has no part in the gradient") {
  for (const auto normalize : {softmax<V>, log_softmax<V>}) {
    Tape tape;
    const V x = tape.variable(T({2, 2}, {1, 2, std::nan(""), 0}));
    tape.backward(sum(square(normalize(x, -1).slice(0, 0, 1))));
    CHECK(distance(x.grad().entry(0, 1), {0, 0}) == 0);
    CHECK(std::isfinite(x.grad().at({0, 0})));
  }
}
