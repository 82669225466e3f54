// `Indices`, `take`, `gather` and `scatter_add`, against plain loops.
#include <cmath>
#include <list>
#include <maskattn/maskattn.hpp>
#include <ranges>

#include "support/doubles.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// From -size to size - 1.
Indices drawn_indices(const Shape& shape, Index size) {
  Tokens values(shape.size());
  for (Index i = 0; i < shape.size(); ++i) values[i] = static_cast<Token>(Rng(7).bits(i) % (2 * size)) - size;
  return {shape, values};
}

/// Where each element of x[indices] lies in a row-major x.
std::vector<Index> gathered_places(const Shape& x, const Indices& indices, int axis) {
  const Shape result = detail::broadcast(x.with(axis, 1), indices.shape());
  const Axes strides = View<double>(nullptr, x).strides();
  std::vector<Index> places;
  for (Index n = 0; n < result.size(); ++n) {
    Axes at = detail::coordinates(n, result.padded());
    const Token index = View(indices.begin(), indices.shape())[at];
    at[x.slot(axis)] = (index + x[axis]) % x[axis];
    places.push_back(detail::offset_of(at, strides));
  }
  return places;
}

template <class B>
void compare_indexing_with_loops(const Tensor<B>& x, const Shape& of_indices, int axis) {
  INFO(x.shape(), " at ", of_indices, " along ", axis);
  const Indices indices = drawn_indices(of_indices, x.shape()[axis]);
  const std::vector<Index> places = gathered_places(x.shape(), indices, axis);
  const auto numbers = x.to_vector();
  Tape tape;
  const Var<B> variable = tape.variable(x);
  const Var<B> y = gather(variable, indices, axis);
  const auto dy = Tensor<B>::normal(y.shape(), Rng(3));
  tape.backward(sum(y * dy));

  const auto terms = dy.to_vector();
  std::vector<typename B::Scalar> chosen;
  std::vector<typename B::Scalar> sums(x.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    chosen.push_back(numbers[places[i]]);
    sums[places[i]] += terms[i];
  }
  CHECK(distance(y, chosen) == 0);
  CHECK(distance(variable.grad(), sums) == 0);  // the same additions in the same order
  if (y.shape().with(axis, 1) == x.shape().with(axis, 1)) {
    CHECK(distance(scatter_add(Tensor<B>::zeros(x.shape()), indices, dy, axis), sums) == 0);
  }
}

}  // namespace

TEST_CASE("Indices come from braces, shapes and ranges, and serve as tokens") {
  const Indices square({2, 2}, {4, -1, 0, 3});
  CHECK(square.shape() == Shape{2, 2});
  CHECK(square.at({0, -1}) == -1);
  CHECK(detail::concat(square) == "[[ 4, -1],\n [ 0,  3]]");
  CHECK(Indices{3}.values() == Tokens{3});
  CHECK(Indices().shape() == Shape{0});
  CHECK(Indices(std::list<std::size_t>{0, 1, 2}) == Indices(std::views::iota(0, 3)));
  CHECK(square != Indices{4, -1, 0, 3});
  CHECK(Indices(square).begin() == square.begin());
  CHECK(distance(embedding(T({3, 1}, {5, 6, 7}), Indices{2, 0}), {7, 5}) == 0);
  CHECK_ERROR(cross_entropy(noise({2, 3}), Indices{2, 3}), "token 3 at row 1");
  static_assert(!std::constructible_from<Indices, std::vector<bool>>);
  static_assert(!std::constructible_from<Indices, std::vector<float>>);

  CHECK_ERROR(Indices({2, 2}, {1, 2, 3}), "3 values for shape [2, 2]");
  CHECK_ERROR(Indices{Index{1} << 32}, "4294967296 does not fit");
  CHECK_ERROR(square.at({2, 0}), "[2, 0] lies outside shape [2, 2]");
}

TEST_CASE("take puts the shape of its indices in the place of an axis") {
  const T x({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(distance(take(x, {2, -3}, 1), {3, 1, 6, 4}) == 0);
  CHECK(distance(take(x, {1}, -2), {4, 5, 6}) == 0);
  CHECK(distance(take(x.transposed(), {1, -1}), {4, 6}) == 0);
  CHECK(take(noise({2, 3, 4}), Indices({5, 1}, {0, 1, 2, 1, 0}), 1).shape() == Shape{2, 5, 1, 4});
  CHECK(take(x, Indices(Shape{}, {1}), 0).shape() == Shape{3});
  CHECK(take(x, {}, 1).shape() == Shape{2, 0});
  CHECK(take(T::zeros({0, 3}), {1, 1}, 1).shape() == Shape{0, 2});

  CHECK_ERROR(take(x, Indices({2, 1}, {0, 3}), 1), "take: index 3 at [1, 0] lies outside axis 1 of [2, 3]");
  CHECK_ERROR(take(x, {-3}, 0), "index -3");
  CHECK_ERROR(take(T::zeros({0, 3}), {0}, 0), "index 0");
  CHECK_ERROR(take(x, {0}, 2), "take: shape [2, 3] has no axis 2");
  CHECK_ERROR(take(x, Indices({1, 1, 1, 1, 1, 1}, {0}), 0), "would give 7 axes");
}

TEST_CASE("gather and scatter_add follow each line's own indices") {
  const T x({2, 3}, {1, 2, 3, 4, 5, 6});
  const Indices indices({2, 2}, {2, 2, 0, -2});
  CHECK(distance(gather(x, indices), {3, 3, 4, 5}) == 0);
  CHECK(distance(scatter_add(x, indices, T({2}, {10, 20})), {1, 2, 33, 14, 25, 6}) == 0);
  CHECK(distance(scatter_add(T::zeros({3}), {2, 0, 2}, 1), {1, 0, 2}) == 0);
  CHECK(distance(x, {1, 2, 3, 4, 5, 6}) == 0);

  CHECK_ERROR(gather(x, {0, 1}, 1), "shape [2], but need as many axes as [2, 3]");
  CHECK_ERROR(gather(x, indices, 0), "shape [2, 3] and indices of shape [2, 2] do not broadcast outside axis 0");
  CHECK_ERROR(scatter_add(x.slice(0, 0, 1), indices, 1), "do not fit into [1, 3]");
  CHECK_ERROR(scatter_add(x, indices, x), "values of shape [2, 3] do not broadcast to the [2, 2]");
  CHECK_ERROR(scatter_add(x.slice(1, 0, 2), indices, 1), "scatter_add: index 2 at [0, 0]");
}

TEST_CASE("gather and scatter_add equal plain loops on any axes, strides and broadcasts") {
  for (int trial = 0; trial < 300; ++trial) {
    const auto draw = [rng = Rng(trial)](int label, int count) { return static_cast<int>(rng.bits(label) % count); };
    const int rank = 1 + draw(0, max_rank);
    const int axis = draw(1, rank);
    std::vector<Index> of_x;
    std::vector<Index> of_indices;
    for (int i = 0; i < rank; ++i) {
      const Index size = 1 + draw(10 + i, rank > 3 ? 4 : 27);
      of_x.push_back(draw(20 + i, 6) == 0 ? 1 : size);
      of_indices.push_back(i == axis ? draw(2, 20) : draw(30 + i, 3) == 0 ? 1 : size);
    }
    const auto compare = [&](auto x) {
      if (draw(3, 3) == 0) x = x.transposed(0, -1).clone().transposed(0, -1);
      compare_indexing_with_loops(draw(4, 3) == 0 ? x.flipped(draw(5, rank)) : x, Shape(of_indices), axis);
    };
    compare(noise(Shape(of_x)));
    compare(Tensor<>::normal(Shape(of_x), Rng(1)));
  }
}

TEST_CASE("threads share a large gather or scatter without changing the order of its sums") {
  support::on_threads(3, [] {
    compare_indexing_with_loops(Tensor<>::normal({5, 1100}, Rng(1)), {400, 1}, 0);
    compare_indexing_with_loops(Tensor<>::normal({600, 9}, Rng(1)), {600, 700}, 1);
    compare_indexing_with_loops(Tensor<>::normal({1, 9}, Rng(1)), {600, 700}, 1);
  });
}

TEST_CASE("a gather gives the very numbers that it is given, even denormal ones") {
  for (const Index width : {1, 7, 40, 3000}) {
    const Tensor<> x =
        Tensor<>::generate({2, width}, [](Index i) { return std::ldexp(static_cast<float>(i + 1), -145); });
    CHECK(take(x, {0, 1}, 0).value().to_vector() == x.to_vector());
    CHECK(sort(flip(x, 1)).value().to_vector() == x.to_vector());
  }
}

TEST_CASE("rows of every length are taken and added to") {
  for (Index width = 1; width < 36; ++width) {
    const T x = noise({3, width});
    CHECK(distance(take(x, {2, 0}, 0), concatenate<D>({x.slice(0, 2, 1), x.slice(0, 0, 1)}, 0)) == 0);
    CHECK(distance(scatter_add(x, Indices({3, 1}, {2, 1, 0}), x, 0), V(x + flip(x, 0))) == 0);
  }
}

TEST_CASE("gradients of take, gather and scatter_add") {
  const Indices indices = drawn_indices({2, 5, 1}, 3);
  CHECK(check_gradients([&](auto x) { return take(x, indices, 1); }, noise({2, 3, 4})));
  CHECK(check_gradients([&](auto x) { return take(x * x, indices); }, noise({2, 3})));
  CHECK(check_gradients([&](auto x) { return gather(x, indices, 1) + sum(x); }, noise({1, 3, 4})));
  for (const Shape& values : {Shape{2, 5, 4}, Shape{5, 1}}) {
    CHECK(check_gradients([&](auto x, auto v) { return scatter_add(x, indices, v, 1); }, noise({2, 3, 4}),
                          noise(values, 2)));
  }
  CHECK(check_gradients([](auto x) { return scatter_add(x, {1, 1, 0}, x); }, noise({3})));
}
