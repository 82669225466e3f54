// Running sums, against plain loops.
#include <maskattn/maskattn.hpp>

#include "support/doubles.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// Whole numbers, whose sums are exact in any order.
template <class B>
void compare_cumsum_with_loops(const Shape& shape) {
  CAPTURE(shape);
  const auto x = Tensor<B>::generate(shape, [](Index i) { return static_cast<int>(Rng(1).bits(i) % 19) - 9; });
  const Index after = shape[2];
  const Index line = shape[1] * after;
  auto forward = x.to_vector();
  auto backward = forward;
  for (Index i = 0; i < x.size(); ++i) {
    if (i % line < after) continue;
    forward[i] += forward[i - after];
    backward[x.size() - 1 - i] += backward[x.size() - 1 - i + after];
  }
  Tape tape;
  const Var<B> variable = tape.variable(x);
  const Var<B> y = cumsum(variable, 1);
  tape.backward(sum(y * x));
  CHECK(distance(y, forward) == 0);
  CHECK(distance(variable.grad(), backward) == 0);
}

}  // namespace

TEST_CASE("cumsum runs along an axis, over everything, or within sequences") {
  const T x({3, 2}, {1, 2, 3, 4, 5, 6});
  CHECK(distance(cumsum(x, 0), {1, 2, 4, 6, 9, 12}) == 0);
  CHECK(distance(cumsum(x.transposed(), -1), {1, 4, 9, 2, 6, 12}) == 0);
  CHECK(distance(cumsum(x), {1, 3, 6, 10, 15, 21}) == 0);
  CHECK(distance(cumsum(x, {1, 0, 2}), {1, 2, 3, 4, 8, 10}) == 0);
  CHECK(distance(cumsum(x.reshape({6}), {4, 2}), {1, 3, 6, 10, 5, 11}) == 0);
  CHECK(distance(cumsum(x.slice(0, 0, 1), {1}), {1, 2}) == 0);  // a length, not axis 1
  CHECK(cumsum(T({3}, {1, support::infinity, 1}), 0).at({2}) == support::infinity);

  CHECK_ERROR(cumsum(x, 2), "cumsum: shape [3, 2] has no axis 2");
  CHECK_ERROR(cumsum(x, {1}), "cumsum: the sequence lengths add up to 1 but there are 3 rows");
  CHECK_ERROR(cumsum(noise({1, 3, 2}), {3}), "[1, 3, 2], not [rows] or [rows, columns]");
}

TEST_CASE("cumsum and its adjoint equal plain loops") {
  for (const Index length : {0, 1, 3, 8, 9, 37}) {
    for (const Index after : {0, 1, 3, 8, 21, 530}) {
      compare_cumsum_with_loops<D>({3, length, after});
      compare_cumsum_with_loops<Cpu<float>>({3, length, after});
    }
  }
  support::on_threads(3, [] { compare_cumsum_with_loops<Cpu<float>>({2, 150, 1100}); });
}

TEST_CASE("a running sum of a million terms stays accurate") {
  for (const Index cols : {1, 2}) {
    const double total = cumsum(Tensor<>::full({1000000, cols}, 0.1), 0).at({-1, -1});
    CHECK(std::abs(total / 1e5 - 1) < 1e-7);
  }
}

TEST_CASE("gradients of cumsum") {
  for (const int axis : {0, 1, 2}) CHECK(check_gradients([=](auto x) { return cumsum(x, axis); }, noise({2, 3, 9})));
  CHECK(check_gradients([](auto x) { return cumsum(x, {2, 0, 11}); }, noise({13, 3})));
  CHECK(check_gradients([](auto x) { return cumsum(x * x, {11, 2}) + x; }, noise({13})));
}
