// The operations that a model of the user's own needs around its encoder.
#include <iomanip>
#include <maskattn/maskattn.hpp>
#include <numbers>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

TEST_CASE("pooling gives one row for each sequence") {
  const T x({5, 2}, {1, -2, 3, -6, 5, 5, 0, -1, -4, 7});
  const Sequences s{2, 1, 2};
  CHECK(sum_pool(x, s).shape() == Shape{3, 2});
  CHECK(distance(sum_pool(x, s), {4, -8, 5, 5, -4, 6}) == 0);
  CHECK(distance(mean_pool(x, s), {2, -4, 5, 5, -2, 3}) == 0);
  CHECK(distance(max_pool(x, s), {3, -2, 5, 5, 0, 7}) == 0);
  CHECK(distance(first_pool(x, s), {1, -2, 5, 5, 0, -1}) == 0);
  CHECK(distance(last_pool(x, s), {3, -6, 5, 5, -4, 7}) == 0);
  CHECK(distance(mean_pool(x), {1, 0.6}) < 1e-15);
  CHECK(distance(mean_pool(x, {0, 5, 0}), {0, 0, 1, 0.6, 0, 0}) < 1e-15);

  CHECK_ERROR(max_pool(x, {5, 0}), "max_pool: sequence 1 is empty");
  CHECK_ERROR(last_pool(x, {0, 5}), "last_pool: sequence 0 is empty");
  CHECK_ERROR(sum_pool(x, {2, 2}), "sum_pool");
  CHECK_ERROR(mean_pool(noise({5})), "[5], not [rows, columns]");
}

TEST_CASE("gradients of pooling") {
  const Sequences s{3, 1, 19};
  const T x = noise({23, 11});
  CHECK(check_gradients([&](const V& a) { return sum_pool(a, {3, 0, 20}); }, x));
  CHECK(check_gradients([&](const V& a) { return mean_pool(a, {3, 0, 20}); }, x));
  CHECK(check_gradients([&](const V& a) { return max_pool(a, s); }, x));
  CHECK(check_gradients([&](const V& a) { return first_pool(a, s) * last_pool(a, s); }, x));

  Tape tape;
  const V tied = tape.variable(T({3, 1}, {2, 2, 2}));
  tape.backward(sum(max_pool(tied, {2, 1})));
  CHECK(distance(tied.grad(), {0.5, 0.5, 1}) == 0);
}

TEST_CASE("slices and concatenation") {
  const V x = T({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(distance(x.slice(-1, 1, 2), {2, 3, 5, 6}) == 0);
  CHECK(distance(concatenate({x.slice(1, 2, 1), x.slice(1, 0, 0), x}, -1), {3, 1, 2, 3, 6, 4, 5, 6}) == 0);
  CHECK(distance(concatenate(std::vector{x.slice(0, 1, 1), x}, 0), {4, 5, 6, 1, 2, 3, 4, 5, 6}) == 0);
  CHECK_ERROR(concatenate({x, x.slice(1, 0, 2)}, 0), "part 1 has shape [2, 2] but part 0 has [2, 3]");
  CHECK_ERROR(concatenate({x, x}, 2), "no axis 2");
  CHECK_ERROR(concatenate(std::vector<V>(), 0), "nothing to join");
  CHECK_ERROR(x.slice(0, 1, 2), "outside axis 0");

  const T y = noise({3, 4, 5});
  for (int axis = -1; axis < 3; ++axis) {
    CHECK(check_gradients([=](const V& a) { return a.slice(axis, 1, 2) * a.slice(axis, 0, 2); }, y));
    CHECK(check_gradients([&](const V& a, const V& b) { return concatenate<D>({a, y, tanh(b), a}, axis); }, y, y));
  }
}

TEST_CASE("squared error and binary cross-entropy") {
  const T z({3, 1}, {0, 2, -1});
  CHECK(squared_error(z, T({3}, {1, 0, -1})).item() == 5);
  CHECK_ERROR(squared_error(noise({2, 3}), noise({3, 2})), "shape [2, 3] but the targets [3, 2]");
  CHECK_ERROR(squared_error(noise({2, 3}), noise({3})), "but the targets [3]");

  const T t({3}, {1, 0, 0.25});
  CHECK(distance(binary_cross_entropy(z, t), {3.383336879121}) < 1e-11);
  CHECK(distance(binary_cross_entropy(z, t, {.positive_weight = 3}), {5.426262084000}) < 1e-11);
  CHECK(distance(binary_cross_entropy(T({2}, {1000, -1000}), T({2}, {0, 0})), {1000}) == 0);
  CHECK_ERROR(binary_cross_entropy(z, z), "target 1 is 2");
  CHECK_ERROR(binary_cross_entropy(z, t, {.positive_weight = -1}), "positive_weight is -1");

  CHECK(check_gradients([](const V& a, const V& b) { return squared_error(a, b); }, z, t));
  CHECK(check_gradients([&](const V& a) { return binary_cross_entropy(a, t, {.positive_weight = 3}); }, z));
}

TEST_CASE("cross-entropy weighs classes and rows") {
  const T logits({2, 2}, {0, 0, std::log(3), 0});
  const Tokens labels{0, 1};
  const Loss loss = cross_entropy(logits, labels, {.class_weights = {5, 2}, .row_weights = {1, 3}});
  CHECK(distance(loss.total, {17 * std::numbers::ln2}) < 1e-14);
  CHECK(distance(loss.surprisals, {std::numbers::ln2, 2 * std::numbers::ln2}) < 1e-14);
  const T spoiled({2, 2}, {0, 0, std::nan(""), 0});
  CHECK(distance(cross_entropy(spoiled, labels, {.row_weights = {1, 0}}).total, {std::numbers::ln2}) < 1e-14);
  const std::vector<float> given{2, 0};
  CHECK(distance(cross_entropy(logits, labels, {.row_weights = std::span(given)}).total, {std::log(4)}) < 1e-14);
  CHECK_ERROR(cross_entropy(logits, labels, {.class_weights = {1}}), "class_weights has 1 entries, not 2");
  CHECK_ERROR(cross_entropy(logits, labels, {.row_weights = {1, -1}}), "the weight of row 1 is -1");

  const LossOptions all{.smoothing = 0.1, .class_weights = {1, 0, 3}, .row_weights = {2, 1, 1, 0.5}};
  CHECK(check_gradients([&](const V& a) { return cross_entropy(a, Tokens{0, 1, 2, 2}, all).total; }, noise({4, 3})));
}

TEST_CASE("argmax takes the first of equals, and refuses NaN") {
  CHECK(argmax(T({3, 3}, {1, 5, 2, 7, 7, 0, -3, -2, -1})) == Tokens{1, 0, 2});
  CHECK_ERROR(argmax(T({2, 2}, {0, 1, 2, std::nan("")})), "row 1 holds NaN");
  CHECK_ERROR(argmax(T::zeros({2, 0})), "no column");
}

TEST_CASE("a custom operation passes gradients by its own adjoint") {
  const auto product = [](const V& a, const V& b) {
    const auto adjoint = [x = a.value(), y = b.value()](const T& dy) { return std::tuple(dy * y, dy * x); };
    return custom_operation(a.value() * b.value(), adjoint, a, b);
  };
  const T x = noise({2, 5});
  CHECK(check_gradients([&](const V& a, const V& b) { return product(product(a, b), a); }, x, noise({2, 5}, 2)));
  CHECK(check_gradients([&](const V& a) { return product(x, a); }, x));

  const auto with = [](auto adjoint) { return [=](const V& a) { return custom_operation(a.value(), adjoint, a); }; };
  CHECK(check_gradients(with([](const T& dy) { return dy; }), x));
  CHECK_FALSE(check_gradients(with([](const T& /*dy*/) { return T(); }), x));
  CHECK_ERROR(check_gradients(with([](const T& dy) { return dy.transposed(); }), x), "[5, 2] for input 0");
}

TEST_CASE("tensors print in aligned columns") {
  using detail::concat;
  CHECK(concat(T({2, 2}, {1, -2.5, 30, 4})) == "[[   1, -2.5],\n [  30,    4]]");
  CHECK(concat(T({2, 1, 1}, {1, 2})) == "[[[1]],\n\n [[2]]]");
  CHECK(concat(T({}, {7})) == "7");
  CHECK(concat(std::fixed, std::setprecision(2), T({2}, {1, 2}) / 3) == "[0.33, 0.67]");
  CHECK(concat(T::generate({2000}, [](Index i) { return i; })) ==
        "[   0,    1,    2, ..., 1997, 1998, 1999] of shape [2000]");
  CHECK(concat(T::zeros({0, 3})) == "[] of shape [0, 3]");
  CHECK(concat(V()) == "(no value)");
}
