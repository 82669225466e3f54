// matmul with batches, broadcasting and vectors, and each of the CPU's kernels for thin shapes.
#include <array>
#include <utility>
#include <vector>

#include "support/doubles.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// Of two tensors with at least two axes, in row-major order.
template <class B>
std::vector<double> matmul_by_loops(const Tensor<B>& left, const Tensor<B>& right) {
  const auto a = left.view();
  const auto b = right.view();
  const Shape shape = detail::broadcast(a.shape().with(-1, 1), b.shape().with(-2, 1));
  std::vector<double> y(shape.size());
  for (Index i = 0; i < shape.size(); ++i) {
    Axes in_a = detail::coordinates(i, shape.padded());
    Axes in_b = in_a;
    for (Index k = 0; k < left.cols(); ++k) {
      in_a[detail::col_slot] = in_b[detail::row_slot] = k;
      y[i] += static_cast<double>(a[in_a]) * b[in_b];
    }
  }
  return y;
}

/// Drawn numbers by rows, by columns, with reversed columns, or with the first axis innermost.
template <class B>
Tensor<B> factor_in_layout(const Shape& shape, int layout, std::uint64_t seed) {
  const Tensor<B> x = Tensor<B>::normal(shape, Rng(seed));
  if (layout == 1) return x.transposed().clone().transposed();
  if (layout == 2) return x.flipped(-1);
  return layout == 3 ? x.transposed(0, -1).clone().transposed(0, -1) : x;
}

/// Rows, depth and columns that reach every kernel, with ragged edges, several blocks and split sums.
constexpr std::array<std::array<Index, 3>, 17> thin_product_sizes{{{1, 5000, 1},
                                                                   {1, 200003, 1},
                                                                   {1, 7, 300},
                                                                   {1, 300, 2100},
                                                                   {2100, 70, 1},
                                                                   {300, 3, 1},
                                                                   {3, 1500, 37},
                                                                   {8, 9001, 8},
                                                                   {15, 40, 200},
                                                                   {1500, 8, 8},
                                                                   {1500, 70, 3},
                                                                   {600, 65, 13},
                                                                   {50, 2050, 70},
                                                                   {90, 1, 300},
                                                                   {33, 70, 67},
                                                                   {50, 2050, 19},
                                                                   {17, 0, 5}}};

}  // namespace

TEST_CASE("matmul broadcasts batches of any strides, and sums their gradients") {
  const std::vector<std::pair<Shape, Shape>> shapes{{{3, 2, 4}, {3, 4, 5}},
                                                    {{2, 4}, {3, 4, 5}},
                                                    {{3, 2, 4}, {1, 4, 5}},
                                                    {{2, 1, 3, 4}, {3, 4, 2}},
                                                    {{2, 3, 2, 4}, {2, 1, 4, 3}},
                                                    {{5, 4}, {2, 3, 4, 1}},
                                                    {{3, 1, 4}, {1, 4, 2}},
                                                    {{3, 1, 4}, {3, 4, 1}},
                                                    {{2, 3, 1}, {2, 1, 3}},
                                                    {{2, 1, 2, 1, 2, 3}, {3, 1, 2, 3, 2}},
                                                    {{2, 2, 2, 2, 1, 2}, {2, 2, 2, 2, 2, 3}}};
  for (const auto& both : shapes) {
    for (int layouts = 0; layouts < 16; ++layouts) {
      const T a = factor_in_layout<D>(both.first, layouts % 4, 1);
      const T b = factor_in_layout<D>(both.second, layouts / 4, 2);
      INFO(a.shape(), " times ", b.shape(), " in layouts ", layouts);
      const V y = matmul(a, b);
      CHECK(y.shape() == detail::broadcast(a.shape().with(-1, 1), b.shape().with(-2, 1)));
      CHECK(distance(y, matmul_by_loops(a, b)) < 1e-13);
      if (layouts == 0) CHECK(check_gradients([](auto x, auto w) { return matmul(x, w); }, a, b));
    }
  }
  CHECK(check_gradients([](auto x) { return matmul(x, transpose(x)) + matmul(x, x); }, noise({2, 3, 3})));
  const T repeated = noise({3, 4}).broadcast_to({5, 3, 4});
  CHECK(distance(matmul(repeated, repeated.transposed()), matmul_by_loops(repeated, repeated.transposed())) < 1e-13);
}

TEST_CASE("matmul takes a vector to the left of a batch") {
  const T v = noise({4}).flipped(0);
  const T b = noise({2, 3, 4, 5}, 2);
  CHECK(matmul(v, b).shape() == Shape{2, 3, 5});
  CHECK(distance(matmul(v, b), matmul_by_loops(v.reshape({1, 4}), b)) < 1e-13);
  CHECK(check_gradients([](auto x, auto w) { return matmul(x, w); }, v, b));
}

TEST_CASE("matmul of empty batches gives zeros where a sum has no terms") {
  CHECK(distance(matmul(noise({2, 1, 0}), noise({2, 0, 2})), {0, 0, 0, 0}) == 0);
  Tape tape;
  const V a = tape.variable(noise({1, 2}));
  const V y = matmul(a, tape.variable(noise({0, 2, 3})));
  CHECK(y.shape() == Shape{0, 1, 3});
  tape.backward(sum(y));
  CHECK(distance(a.grad(), {0, 0}) == 0);
}

TEST_CASE("matmul shows the shapes that do not fit") {
  CHECK_ERROR(matmul(noise({2, 3, 4}), noise({3, 4, 5})), "[2, 3, 4] and [3, 4, 5] do not broadcast");
  CHECK_ERROR(matmul(noise({2, 3, 4}), noise({2, 3, 4})), "[2, 3, 4] and [2, 3, 4] do not fit");
  CHECK_ERROR(matmul(noise({3}), noise({})), "[3] and [] do not fit");
}

TEST_CASE("thin products equal the plain loop, with the same bits on any number of threads") {
  for (const auto& sizes : thin_product_sizes) {
    for (int layouts = 0; layouts < 9; ++layouts) {
      const auto a = factor_in_layout<Cpu<float>>({sizes[0], sizes[1]}, layouts % 3, 1);
      const auto b = factor_in_layout<Cpu<float>>({sizes[1], sizes[2]}, layouts / 3, 2);
      const auto bias = Tensor<>::normal({sizes[2]}, Rng(3));
      INFO(a.shape(), " times ", b.shape(), " in layouts ", layouts);
      const auto on = [&](int threads) {
        return support::on_threads(threads,
                                   [&] { return linear(a, b.transposed(), bias, {.relu = true}).value().to_vector(); });
      };
      std::vector<double> expected = matmul_by_loops(a, b);
      const double tolerance = 4e-6 * std::sqrt(sizes[1] + 1);
      CHECK(distance(matmul(a, b), expected) < tolerance);
      for (Index i = 0; i < std::ssize(expected); ++i)
        expected[i] = std::max(expected[i] + bias.at({i % sizes[2]}), 0.0);
      const std::vector<float> alone = on(1);
      CHECK(distance(alone, expected) < tolerance);
      CHECK((on(3) == alone));
    }
  }
}

TEST_CASE("threads share out batches of tiny, small and large matrices") {
  for (const Shape& shape : {Shape{3, 700, 3, 3}, Shape{3, 5, 40, 40}, Shape{2, 1, 130, 130}}) {
    const auto a = factor_in_layout<Cpu<float>>(shape, 3, 1);
    const auto b = factor_in_layout<Cpu<float>>(shape.with(0, 1), 0, 2);
    const auto on = [&](int threads) {
      return support::on_threads(threads, [&] { return matmul(a, b).value().to_vector(); });
    };
    CHECK(distance(on(3), matmul_by_loops(a, b)) < 5e-5);
    CHECK((on(3) == on(1)));
  }
}

TEST_CASE("with a parameter as the weight, a row's bits do not depend on the rows beside it") {
  for (const Index depth : {1, 3, 40, 5000}) {
    for (const Index out : {1, 3}) {
      const Parameter<> weight("weight", Tensor<>::normal({out, depth}, Rng(1)));
      const auto bias = Tensor<>::normal({out}, Rng(2));
      const auto x = Tensor<>::normal({257, depth}, Rng(3));
      const auto product = [&](const Tensor<>& rows) { return linear(rows, Context<>{}(weight), bias).value(); };
      const Tensor<> all = product(x);
      INFO(depth, " to ", out);
      CHECK(distance(all, linear(x, weight.value().clone(), bias)) < 4e-6 * std::sqrt(depth + 1));
      CHECK(distance(product(x.transposed().clone().transposed()), all) == 0);
      for (const Index count : {1, 2, 20}) CHECK(distance(product(x.slice(0, 7, count)), all.slice(0, 7, count)) == 0);
    }
  }
}
