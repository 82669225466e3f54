// The CPU's tiled statements against plain loops, on drawn shapes and strides.
#include <functional>
#include <maskattn/autodiff/tape.hpp>
#include <maskattn/backend/cpu/cpu.hpp>
#include <maskattn/ops/pooling.hpp>
#include <maskattn/ops/softmax.hpp>
#include <numeric>

#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// Up to six axes. Some are long, so that there are several tiles and blocks, with ragged ends.
Shape drawn_shape(const Rng& rng) {
  constexpr std::array<Index, 12> sizes{1, 1, 2, 3, 4, 7, 16, 17, 65, 300, 1100, 20'011};
  std::vector<Index> all;
  Index elements = 1;
  for (std::size_t i = 0; all.size() < rng.bits(0) % (max_rank + 1); ++i) {
    const Index size = sizes[rng.bits(i + 1) % sizes.size()];
    if (elements * size > 150'000) continue;
    all.push_back(size);
    elements *= size;
  }
  rng.fold("order").shuffle(all);
  return Shape(all);
}

/// With some axes of size one, and perhaps without the first.
Shape drawn_part(Shape shape, const Rng& rng) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (rng.bits(axis) % 3 == 0) shape = shape.with(axis, 1);
  }
  return shape.rank() > 0 && shape[0] == 1 ? Shape(shape.sizes().subspan(1)) : shape;
}

/// Small whole numbers, whose sums are exact in any order. Half of these tensors are stored with their axes in another
/// order, reversed, or with gaps that hold NaN.
Tensor<> drawn_tensor(const Shape& shape, const Rng& rng) {
  Tensor<> numbers = Tensor<>::generate(shape, [&](Index i) { return static_cast<Index>(rng.bits(i) % 7) - 3; });
  if (shape.rank() == 0 || rng.fold("plain").bits() % 2 == 0) return numbers;
  std::vector<Index> order(shape.rank());
  std::iota(order.begin(), order.end(), 0);
  if (rng.fold("permuted").bits() % 3 != 0) rng.fold("order").shuffle(order);
  const auto axis_for = [&](const char* label) {
    return static_cast<int>(rng.fold(label).bits() % (2 * order.size()));
  };

  const Shape stored = numbers.permuted(AxisList(order)).shape();
  const int wider = axis_for("gaps");
  Tensor<> x = Tensor<>::full(wider < shape.rank() ? stored.with(wider, stored[wider] + 3) : stored, std::nan(""));
  if (wider < shape.rank()) x = x.slice(wider, 1, stored[wider]);
  if (const int axis = axis_for("reversed"); axis < shape.rank()) x = x.flipped(axis);
  std::vector<Index> back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<Index>(i);
  x = x.permuted(AxisList(back));
  const View<float> view = x.mutable_view();
  for (Index i = 0; i < shape.size(); ++i) view[detail::coordinates(i, shape.padded())] = numbers.view().data()[i];
  return x;
}

/// Without a statement.
std::vector<double> read_plainly(const Tensor<>& x) {
  std::vector<double> all(x.size());
  for (Index i = 0; i < x.size(); ++i) all[i] = x.view()[detail::coordinates(i, x.shape().padded())];
  return all;
}

/// Combines `term(coordinates)` over `shape` into the smaller shape `result`.
std::vector<double> reduce_plainly(const Shape& shape, const Shape& result, double start,
                                   const std::function<double(double, const Axes&)>& combine) {
  std::vector<double> all(result.size(), start);
  const View<double> view(all.data(), result);
  for (Index i = 0; i < shape.size(); ++i) {
    const Axes at = detail::coordinates(i, shape.padded());
    view[at] = combine(view[at], at);
  }
  return all;
}

void for_each_trial(const std::function<void(const Shape&, const Rng&)>& check) {
  for (int trial = 0; trial < 250; ++trial) {
    const Shape shape = drawn_shape(Rng(trial));
    CAPTURE(trial);
    CAPTURE(shape);
    check(shape, Rng(trial).fold("operands"));
  }
}

}  // namespace

TEST_CASE("a copy and a formula equal plain loops, between any strides") {
  for_each_trial([](const Shape& shape, const Rng& rng) {
    const Tensor<> a = drawn_tensor(shape, rng.fold("a"));
    const Tensor<> b = drawn_tensor(drawn_part(shape, rng), rng.fold("b"));
    const auto plainly = [&](const std::function<double(double, double)>& f) {
      return reduce_plainly(shape, shape, 0, [&](double, const Axes& at) { return f(a.view()[at], b.view()[at]); });
    };
    Tensor<> y = drawn_tensor(shape, rng.fold("y"));
    REQUIRE(read_plainly(y.assign(a)) == read_plainly(a));
    Cpu<float>::evaluate<detail::Reduce::sum>({y.mutable_view(), detail::Write::add}, shape,
                                              detail::bind<Cpu<float>>(b));
    REQUIRE(read_plainly(y) == plainly(std::plus{}));
    REQUIRE(read_plainly(y.assign(a * b - a)) == plainly([](double p, double q) { return p * q - p; }));
  });
}

TEST_CASE("reductions over any axes equal plain loops") {
  using detail::Reduce;
  for_each_trial([](const Shape& shape, const Rng& rng) {
    Tensor<> x = drawn_tensor(shape, rng.fold("x"));
    const Shape result = drawn_part(shape, rng);
    const auto sums =
        reduce_plainly(shape, result, 0, [&](double total, const Axes& at) { return total + x.view()[at]; });
    REQUIRE(read_plainly(detail::statement<Cpu<float>>(x, shape, result).value()) == sums);
    REQUIRE(read_plainly(-detail::statement<Cpu<float>>(-x, shape, result).value()) == sums);

    x += Tensor<>::normal(shape, rng);  // or the extreme of many would always be 3
    const auto extreme = [&](double sign) {
      return reduce_plainly(shape, result, -sign * support::infinity, [&](double best, const Axes& at) {
        return sign * std::max<double>(sign * best, sign * x.view()[at]);
      });
    };
    REQUIRE(read_plainly(detail::extremes_of<Reduce::max>(x, result)) == extreme(1));
    REQUIRE(read_plainly(detail::extremes_of<Reduce::min>(x, result)) == extreme(-1));
  });
}

TEST_CASE("an extreme keeps a NaN, wherever it stands, and only in its own result") {
  for_each_trial([](const Shape& shape, const Rng& rng) {
    Tensor<> x = drawn_tensor(shape, rng.fold("x"));
    const Axes at = detail::coordinates(static_cast<Index>(rng.bits(9) % shape.size()), shape.padded());
    x.mutable_view()[at] = std::nanf("");
    const Shape result = drawn_part(shape, rng);
    for (const Tensor<>& y :
         {detail::extremes_of<detail::Reduce::max>(x, result), detail::extremes_of<detail::Reduce::min>(x, result)}) {
      REQUIRE(std::isnan(y.view()[at]));
      REQUIRE(std::ranges::count_if(read_plainly(y), [](double each) { return std::isnan(each); }) == 1);
    }
  });
}

TEST_CASE("the gradients of broadcast operands equal plain loops") {
  for_each_trial([](const Shape& shape, const Rng& rng) {
    const Tensor<> a = drawn_tensor(drawn_part(shape, rng.fold(1)), rng.fold("a"));
    const Tensor<> b = drawn_tensor(drawn_part(shape, rng.fold(2)), rng.fold("b"));
    const Tensor<> c = drawn_tensor(shape, rng.fold("c"));
    const Tensor<> dy = drawn_tensor(shape, rng.fold("dy"));
    Tape tape;
    const std::array x{tape.variable(a), tape.variable(b), tape.variable(c)};
    tape.backward(x[0] * x[1] - x[0] * x[2], dy);
    const auto plainly = [&](const Tensor<>& of, const std::function<double(const Axes&)>& slope) {
      return reduce_plainly(shape, of.shape(), 0,
                            [&](double total, const Axes& at) { return total + dy.view()[at] * slope(at); });
    };
    REQUIRE(read_plainly(x[0].grad()) == plainly(a, [&](const Axes& at) { return b.view()[at] - c.view()[at]; }));
    REQUIRE(read_plainly(x[1].grad()) == plainly(b, [&](const Axes& at) { return a.view()[at]; }));
    REQUIRE(read_plainly(x[2].grad()) == plainly(c, [&](const Axes& at) { return -a.view()[at]; }));
  });
}

TEST_CASE("sums have the same bits on any number of threads, and a row's sum the same in any batch") {
  for (const Shape& shape : {Shape{700, 1031}, Shape{200'003, 3}, Shape{12, 200'003}, Shape{37, 41, 257}}) {
    CAPTURE(shape);
    const Tensor<> x = Tensor<>::normal(shape, Rng(1));
    const auto all = [&] {
      return std::array{sum(x).value().to_vector(), sum(x, 0).value().to_vector(), sum(x * x, -1).value().to_vector(),
                        softmax(x, 0).value().to_vector()};
    };
    CHECK(support::on_threads(1, all) == support::on_threads(5, all));
    const Tensor<> sums = sum(x, -1).value();
    const Tensor<> squares = sum(x * x, -1).value();
    for (Index i = 0; i < 12; ++i) {
      const Tensor<> one = x.slice(0, i, 1);
      CHECK(sum(one, -1).value().to_vector() == sums.slice(0, i, 1).to_vector());
      CHECK(sum(one * one, -1).value().to_vector() == squares.slice(0, i, 1).to_vector());
    }
  }
}

TEST_CASE("the fused softmax and its adjoint equal their formulas") {
  for (const Shape& shape : {Shape{300, 3}, Shape{37, 130}, Shape{3, 50, 1100}, Shape{2, 20'011}, Shape{1500, 16}}) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      CAPTURE(shape);
      CAPTURE(axis);
      const Tensor<> dy = Tensor<>::normal(shape, Rng(2));
      const auto solve = [&](const std::function<Var<>(const Var<>&)>& f) {
        Tape tape;
        const Var<> x = tape.variable(Tensor<>::normal(shape, Rng(1), 3));
        const Var<> y = f(x);
        tape.backward(y + x * x, dy);  // so that the adjoint must add
        return std::pair(y, x.grad());
      };
      const auto compare = [](const auto& found, const auto& expected) {
        CHECK(distance(found.first, expected.first) < 1e-5);
        CHECK(distance(found.second, expected.second) < 1e-4);
      };
      compare(solve([&](const Var<>& x) { return softmax(x, axis); }),
              solve([&](const Var<>& x) { return exp(x) / sum(exp(x), axis); }));
      compare(solve([&](const Var<>& x) { return log_softmax(x, axis); }),
              solve([&](const Var<>& x) { return x - log(sum(exp(x), axis)); }));
    }
  }
}

TEST_CASE("pooling equals a reduction of each sequence") {
  const Sequences sequences{1, 300, 5, 70, 2000};
  for (const Index cols : {1, 3, 16, 70}) {
    const Tensor<> x = drawn_tensor({sequences.rows(), cols}, Rng(cols));
    const Tensor<> sums = sum_pool(x, sequences).value();
    const Tensor<> maxima = max_pool(x, sequences).value();
    for (Index i = 0; i < sequences.count(); ++i) {
      const Tensor<> own = x.slice(0, sequences.offset(i), sequences.length(i));
      CHECK(distance(sums.entry(0, i), sum(own, 0)) == 0);
      CHECK(distance(maxima.entry(0, i), max(own, 0)) == 0);
    }
  }
}
