// Tensors to and from `std::span` and other contiguous ranges.
#include <maskattn/attention.hpp>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

TEST_CASE("a tensor borrows a span, a vector or an array") {
  std::vector<float> numbers{0, 1, 2, 3, 4, 5};
  Tensor<>::borrow(std::span(numbers).last(4)).reshape({2, 2}).slice(1, 0, 1).assign(9);
  CHECK(distance(numbers, {0, 1, 9, 3, 9, 5}) == 0);
  CHECK(Tensor<>::borrow(numbers).view().data() == numbers.data());
  CHECK(Tensor<>::borrow(std::span<float>()).shape() == Shape{0});

  const std::array<double, 2> constant{1, 2};
  CHECK(distance(Tensor<Cpu<double>>::borrow(constant), {1, 2}) == 0);
  CHECK_ERROR(Tensor<Cpu<double>>::borrow(std::span(constant)).assign(0), "read-only");

  static_assert(detail::MayVanish<std::vector<float>> && detail::MayVanish<std::array<float, 2>>);
  static_assert(!detail::MayVanish<std::span<float>> && !detail::MayVanish<Eigen::Map<Eigen::VectorXf>>);
}

TEST_CASE("a contiguous tensor gives a span of its own numbers") {
  Tensor<> x({2, 2}, {1, 2, 3, 4});
  Tensor<> row = x.slice(0, 1, 1);
  as_mutable_span(row)[1] = 7;
  const Var<> same = x;
  static_assert(std::same_as<decltype(as_span(same)), std::span<const float>>);
  CHECK(as_span(same).data() == x.view().data());
  CHECK(distance(as_span(x), {1, 2, 3, 7}) == 0);

  const Tensor<> column = x.slice(1, 0, 1);
  Tensor<> constant = x.read_only();
  const auto unwritten = Tensor<>::empty({1});
  CHECK_ERROR(as_span(column), "shape [2, 1] is not contiguous");
  CHECK_ERROR(as_mutable_span(constant), "read-only");
  CHECK_ERROR(as_span(unwritten), "before anything was written");
}

TEST_CASE("a write through a span before backward is an error") {
  Tensor<> x({2}, {1, 2});
  Tape tape;
  const Var loss = sum(tape.variable(Tensor<>::zeros({2})) * x);
  as_mutable_span(x)[0] = 5;
  CHECK_ERROR(tape.backward(loss), "a write through a pointer");
}
