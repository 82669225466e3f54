// Tensors, the tape, and the value and gradient of every operation but attention.
#include <maskattn/maskattn.hpp>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

TEST_CASE("tensors and Eigen matrices share memory both ways") {
  Eigen::MatrixXd by_columns(2, 3);
  by_columns << 1, 2, 3, 4, 5, 6;
  T view = T::borrow(by_columns);
  CHECK(view.view().data() == by_columns.data());
  CHECK(distance(view, {1, 2, 3, 4, 5, 6}) == 0);
  view *= 2;
  auto last_column = by_columns.rightCols(1);
  T::borrow(last_column).assign(0);
  CHECK(distance(view, {2, 4, 0, 8, 10, 0}) == 0);

  T own({2, 2}, {1, 2, 3, 4});
  as_mutable_eigen(own).col(1).setZero();
  CHECK(distance(own, {1, 0, 3, 0}) == 0);
  CHECK(as_eigen(view) == by_columns);
  CHECK_ERROR(T::borrow(std::as_const(by_columns)).assign(1), "constant memory");
}

TEST_CASE("raw memory is viewed with any strides") {
  std::vector<double> raw{0, 1, 2, 3, 4, 5, 6, 7};
  T odd = T::borrow(View(raw.data() + 1, {2, 2}, {4, 2}));
  odd += T({2}, {10, 20});
  CHECK(distance(raw, {0, 11, 2, 23, 4, 15, 6, 27}) == 0);
  CHECK(distance(odd.transposed().slice(0, 1, 1).reshape({2}), {23, 27}) == 0);
}

TEST_CASE("an update in place may read any view of its own tensor") {
  T x({3, 2}, {1, 2, 3, 4, 5, 6});
  x -= x.slice(0, 0, 1);
  CHECK(distance(x, {0, 0, 2, 2, 4, 4}) == 0);
  T square({2, 2}, {1, 2, 3, 4});
  square += square.transposed();
  CHECK(distance(square, {2, 5, 5, 8}) == 0);
  static_assert(!std::is_assignable_v<T, T>);
}

TEST_CASE("misused tensors say what is wrong") {
  CHECK_ERROR(T({2, 2}, {1, 2, 3}), "3 values for shape [2, 2]");
  CHECK_ERROR(noise({2}).item(), "not one element");
  CHECK_ERROR(noise({2}).assign(noise({3, 2})), "[3, 2] does not fit into [2]");
  CHECK_ERROR(noise({4}).slice(0, 3, 2), "outside axis 0 of [4]");
  CHECK_ERROR(noise({4}).reshape({3}), "differ in size");
  CHECK_ERROR(T().clone(), "before it was given a value");
  CHECK_ERROR(matmul(noise({2, 3}), noise({2, 3})), "[2, 3] and [2, 3] do not fit");
  CHECK_ERROR(linear(noise({2, 3}), noise({4, 3}), noise({3})), "bias has shape [3] for 4 outputs");
  CHECK_ERROR(embedding(noise({4, 3}), Tokens{0, 4}), "token 4 at row 1 lies outside the 4 entries");
  CHECK_ERROR(cross_entropy(noise({1, 3}), Tokens{-1}), "token -1");
  CHECK_ERROR(dropout(noise({1, 3}), {1}), "rate is 1");
}

TEST_CASE("element-wise values") {
  const T x({3}, {-1, 0.25, 2});
  const T column({2, 1}, {1, -1});
  CHECK(distance(T(x * column + 1), {0, 1.25, 3, 2, 0.75, -1}) == 0);
  CHECK(distance(T(where(x > 0 && x != 2, log(x), clip(x, -0.5, 1))), {-0.5, std::log(0.25), 1}) < 1e-15);
  CHECK(distance(T(gelu(x)), {-0.158655253931, 0.149676581421, 1.954499736104}) < 1e-11);
  CHECK(distance(T(silu(x)), {-0.268941421370, 0.140544125221, 1.761594155956}) < 1e-11);
  CHECK(distance(T(softplus(x)), {0.313261687518, 0.825939419879, 2.126928011043}) < 1e-11);
  CHECK(distance(T(softplus(x * 1000)), {0, 250, 2000}) < 1e-15);
  CHECK(distance(T(pow(x, 3) + pow(x, 2) + pow(0 * x, 0)), {1, 1.078125, 13}) < 1e-15);
  CHECK(distance(T(pow(4, x)), {0.25, std::sqrt(2), 16}) < 1e-15);
  CHECK(std::isnan(sum(pow(x, 0.5)).item()));
  CHECK(distance(T(relu(x) + floor(x)), {-1, 0.25, 4}) == 0);
  CHECK(distance(T(sigmoid(x * 1000)), {0, 1, 1}) < 1e-15);
  CHECK(std::isnan(T(maximum(0, relu(T({}, {std::nan("")})))).item()));
}

TEST_CASE("reductions") {
  const T x({2, 3}, {1, 5, 3, -4, 2, 2});
  CHECK(sum(x).item() == 9);
  CHECK(mean(x).item() == 1.5);
  CHECK(sum(x, 0).shape() == Shape{1, 3});
  CHECK(distance(sum(x, 0), {-3, 7, 5}) == 0);
  CHECK(distance(mean(x, -1), {3, 0}) == 0);
  CHECK(distance(max(x, 1), {5, 2}) == 0);
  CHECK(distance(min(x, 0), {-4, 2, 2}) == 0);
  CHECK(distance(softmax(T({2}, {1000, 1000 + std::log(3)})), {0.25, 0.75}) < 1e-12);
  CHECK(sum(T::zeros({0, 3})).item() == 0);
  CHECK(sum(T::full({3, 100'001}, 1)).item() == 300'003);
  CHECK(distance(sum(T::full({40, 2, 9001}, 1), 2), T::full({80}, 9001)) == 0);
  CHECK(std::isnan(max(T({3}, {1, std::nan(""), 2})).item()));
}

TEST_CASE("a statement is one tape entry, and owns its operands") {
  Tape tape;
  const V x = tape.variable(T({2}, {1, 2}));
  const auto formula = [&] { return x * x + T({2}, {3, 3}) * exp(x - x); }();
  CHECK(tape.size() == 0);
  const V y = formula;
  CHECK(tape.size() == 1);
  CHECK(distance(y, {4, 7}) == 0);
  tape.backward(sum(y));
  CHECK(distance(x.grad(), {2, 4}) == 0);
  CHECK(tape.size() == 0);
  CHECK_FALSE(V(V(noise({2})) * 2).tracked());
}

TEST_CASE("a misused tape says what is wrong") {
  Tape tape;
  Tape other;
  const V x = tape.variable(noise({2}));
  const V y = x * 2;
  CHECK_ERROR(tape.backward(y), "shape [2]");
  CHECK_ERROR(other.backward(sum(x)), "no variable of this tape");
  CHECK_ERROR(V(x + other.variable(noise({2}))), "two tapes");
  tape.backward(sum(y));
  CHECK_ERROR(y.grad(), "only the variables");
  CHECK_ERROR(tape.backward(sum(y)), "used up");
  const V orphan = Tape().variable(noise({2}));
  CHECK_FALSE(V(orphan * 2).tracked());
}

TEST_CASE("check_gradients fails a wrong, an overwriting and a NaN adjoint") {
  const auto with_adjoint = [](auto adjoint) {
    const auto f = [=](const V& x) {
      return detail::Recorder(x).result("copy", x.value().clone(),
                                        [=](const T& dy) { adjoint(*detail::gradient_of(x), dy); });
    };
    return check_gradients(f, noise({3}));
  };
  CHECK(with_adjoint([](auto& dx, const T& dy) { dx.add(dy); }));
  CHECK_FALSE(with_adjoint([](auto& dx, const T& dy) { dx.add(dy * 1.001); }));
  CHECK_FALSE(with_adjoint([](auto& dx, const T& dy) { dx.add(dy * std::nan("")); }));
  CHECK_FALSE(with_adjoint([](auto& dx, const T& dy) { dx.clear(), dx.add(dy); }));
  CHECK_FALSE(check_gradients([](const V& x) { return x.value(); }, noise({3})));
}

TEST_CASE("gradients of element-wise operations") {
  const T x = noise({3, 19}, 1);
  const T y = noise({3, 19}, 2);
  CHECK(check_gradients([](auto a, auto b) { return -(a + b) * (a - b) / (square(b) + 1); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return maximum(a, b) + 2 * minimum(a, b); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return where(a < b, exp(a), tanh(b)); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return sqrt(abs(a) + 1) + log(sigmoid(b)); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return pow(a, 3) + pow(abs(a) + 1, b); }, x, y));
  CHECK(check_gradients([](V a, const V& b) { return (a += b) *= b; }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return relu(a) + gelu(b) * silu(a) + softplus(b); }, x, y));
  CHECK(check_gradients([](auto a, auto b) { return floor(a) * clip(b, -0.5, 0.5) + (b > 0); }, x, y));
}

TEST_CASE("gradients sum over broadcast axes") {
  const std::vector<Shape> shapes{{}, {1}, {11}, {4, 1}, {4, 11}, {3, 1, 11}, {2, 1, 4, 1}, {2, 3, 4, 11}};
  for (const Shape& left : shapes) {
    for (const Shape& right : shapes) {
      CAPTURE(left);
      CAPTURE(right);
      CHECK(check_gradients([](auto a, auto b) { return a * b + a; }, noise(left, 1), noise(right, 2)));
    }
  }
}

TEST_CASE("gradients of reductions and reshapes") {
  const T x = noise({2, 3, 10});
  for (int axis = -1; axis < 3; ++axis) {
    CHECK(check_gradients([=](auto a) { return sum(a * a, axis) + mean(a, axis); }, x));
    CHECK(check_gradients([=](auto a) { return max(a, axis) - 2 * min(a, axis); }, x));
  }
  CHECK(check_gradients([](auto a) { return sum(a) * mean(a) + max(a) * min(a); }, x));
  CHECK(check_gradients([](auto a) { return softmax(a) + log_softmax(a); }, x));
  CHECK(check_gradients([](auto a) { return reshape(transpose(a), {6, 10}) * reshape(a, {6, 10}); }, x));
}

TEST_CASE("matmul equals Eigen's product, and has its gradients") {
  const T a = noise({7, 19}, 1);
  const T b = noise({19, 35}, 2);
  const Eigen::MatrixXd expected = as_eigen(a).lazyProduct(as_eigen(b));
  CHECK(distance(matmul(a, b), T::borrow(expected)) < 1e-13);
  CHECK(check_gradients([](auto x, auto w) { return matmul(x, w); }, a, b));
  CHECK(check_gradients([](auto x, auto w) { return matmul(x, w); }, noise({2, 3, 19}), noise({19})));
  CHECK(check_gradients([](auto x) { return matmul(transpose(x), x); }, a));
  CHECK(check_gradients([](auto x) { return matmul(x, x); }, noise({5, 5})));
}

TEST_CASE("matmul drops the axis of a vector, as NumPy does") {
  const T m({3, 2}, {1, 2, 3, 4, 5, 6});
  const T v({2}, {1, -2});
  const V residual = matmul(m, v) - T({3}, {-3, -5, -6});
  CHECK(residual.shape() == Shape{3});
  CHECK(distance(residual, {0, 0, -1}) == 0);
  CHECK(matmul(v, m.transposed()).shape() == Shape{3});
  CHECK(matmul(noise({4, 3, 2}), v).shape() == Shape{4, 3});
  CHECK(matmul(v, v).shape() == Shape{});
  CHECK(matmul(v, v).item() == 5);
  for (const T& left : {m, v, m.slice(0, 0, 1)}) {
    CHECK(check_gradients([](auto x, auto w) { return matmul(x, w); }, left, v));
  }
}

TEST_CASE("a backward pass runs in the precision of its forward pass") {
  const auto gradient = [](Precision forward, Precision backward) {
    Tape tape;
    const Var w = tape.variable(Tensor<>::normal({32, 32}, Rng(1)));
    const Var loss = [&] {
      const CpuScope scope({forward});
      return sum(square(matmul(w, w)));
    }();
    const CpuScope scope({backward});
    tape.backward(loss);
    CHECK(CpuScope::current().precision == backward);
    return w.grad();
  };
  using enum Precision;
  CHECK(distance(gradient(fp32, int8), gradient(fp32, fp32)) == 0);
  CHECK(distance(gradient(fp32, bf16), gradient(fp32, fp32)) == 0);
  CHECK(distance(gradient(bf16, fp32), gradient(bf16, bf16)) == 0);
  CHECK((distance(gradient(bf16, bf16), gradient(fp32, fp32)) > 1e-4) == CpuScope::supports(bf16));
  CHECK_ERROR(gradient(int8, fp32), "matmul: a tape cannot record under an int8 scope");
}

TEST_CASE("the fused linear layer equals its steps, and has their gradients") {
  for (int flags = 0; flags < 8; ++flags) {
    CAPTURE(flags);
    const bool activates = (flags & 1) != 0;
    const Dropout pattern{(flags & 2) != 0 ? 0.4 : 0, Rng(3)};
    const bool adds = (flags & 4) != 0;
    const auto fused = [&](const V& x, const V& w, const V& b, const V& r) {
      return linear(x, w, b, {activates, pattern, {4, 5}, adds ? r : V()});
    };
    const std::array in{noise({9, 11}, 1), noise({21, 11}, 2), noise({21}, 3), noise({9, 21}, 4)};
    V steps = matmul(in[0], in[1].transposed()) + in[2];
    steps = dropout(activates ? V(relu(steps)) : steps, pattern, {4, 5}) + in[3] * (adds ? 1 : 0);
    CHECK(distance(fused(in[0], in[1], in[2], in[3]), steps) < 1e-13);
    CHECK(check_gradients(fused, in[0], in[1], in[2], in[3]));
  }
  CHECK(
      check_gradients([](auto x, auto w) { return linear(x, w, {}, {.residual = x}); }, noise({3, 5}), noise({5, 5})));
}

TEST_CASE("a product sees a parameter's new value") {
  const Parameter<D> w("w", T({1, 2}, {1, 2}));
  const T x({1, 2}, {1, 1});
  CHECK(linear(x, Context<D>{}(w)).item() == 3);
  w.assign(w.value() * 10);
  CHECK(linear(x, Context<D>{}(w)).item() == 30);
  CHECK_ERROR(T(w.value()).assign(0), "read-only");
}

TEST_CASE("layer_norm and rms_norm equal their formulas, and have their gradients") {
  for (const Shape& shape : {Shape{1, 1}, Shape{2, 3, 16}, Shape{140, 21}}) {
    const T x = noise(shape, 1) + 5;
    const T gain = noise({shape.cols()}, 2);
    const T bias = noise({shape.cols()}, 3);
    const V centred = x - mean(x, -1);
    CHECK(distance(layer_norm(x, gain, bias), V(centred / sqrt(mean(square(centred), -1) + 1e-5) * gain + bias)) <
          1e-12);
    CHECK(check_gradients([](auto a, auto g, auto b) { return layer_norm(a, g, b); }, x, gain, bias));
    CHECK(distance(rms_norm(x, gain), V(x / sqrt(mean(square(x), -1) + 1e-6) * gain)) < 1e-12);
    CHECK(check_gradients([](auto a, auto g) { return rms_norm(a, g); }, x, gain));
  }
}

TEST_CASE("embedding and dropout") {
  const Tokens ids{2, 0, 2};
  CHECK(distance(embedding(T({3, 1}, {1, 2, 3}), ids, 10), {30, 10, 30}) == 0);
  CHECK(check_gradients([&](auto table) { return embedding(table, ids, 1.5); }, noise({4, 13})));

  const Dropout pattern{0.5, Rng(1)};
  const T expected = T::generate(
      {2, 21}, [&](Index i) { return pattern.factor(pattern.row_seed(Sequences{2}.row_id(i / 21)), i % 21); });
  CHECK(distance(dropout(T::full({2, 21}, 1), pattern), expected) == 0);
  CHECK(check_gradients([&](auto x) { return dropout(x, pattern); }, noise({4, 13})));
}

TEST_CASE("cross-entropy equals its formula, fused or not, and has its gradients") {
  constexpr Index rows = 300;  // three blocks
  const T x = noise({rows, 5}, 1);
  const T w = noise({23, 5}, 2);
  Tokens targets(rows);
  for (Index i = 0; i < rows; ++i) targets[i] = static_cast<Token>(Rng(3).bits(i) % 23);
  const T one_hot = T::generate({rows, 23}, [&](Index i) { return targets[i / 23] == i % 23; });
  const V surprise = -log_softmax(linear(x, w));

  for (const double smoothing : {0.0, 0.1}) {
    const V expected = sum(surprise * (one_hot * (1 - smoothing) + smoothing / 23));
    for (const Loss<D>& loss :
         {cross_entropy(linear(x, w), targets, {smoothing}), linear_cross_entropy(x, w, targets, {smoothing})}) {
      CHECK(distance(loss.total, expected) < 1e-12);
      CHECK(distance(loss.surprisals, sum(surprise * one_hot, 1)) < 1e-12);
    }
    CHECK(check_gradients([&](auto z) { return cross_entropy(z, targets, {smoothing}).total; }, noise({rows, 23})));
    CHECK(
        check_gradients([&](auto a, auto b) { return linear_cross_entropy(a, b, targets, {smoothing}).total; }, x, w));
  }
  const auto biased = [&](auto a, auto b, auto c) { return linear_cross_entropy(a, b, targets, {0.1}, c).total; };
  const T bias = noise({23}, 4);
  CHECK(distance(biased(V(x), V(w), V(bias)), cross_entropy(linear(x, w, bias), targets, {0.1}).total) < 1e-12);
  CHECK(check_gradients(biased, x, w, bias));
}
