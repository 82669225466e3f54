// Writes between a forward and a backward pass, reads of what was never written, and views of temporaries.
#include <functional>
#include <maskattn/maskattn.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// Takes the memory that the pool was last given back, and fills it with NaN.
std::vector<T> spoil_freed_memory(const Shape& shape) {
  return {T::full(shape, std::nan("")), T::full(shape, std::nan("")), T::full(shape, std::nan(""))};
}

}  // namespace

TEST_CASE("each way to write an input before backward is an error that names it") {
  T x({2}, {11, 22});
  Tape tape;
  const V w = tape.variable(T({2}, {1, 1}));
  const V loss = sum(w * x);
  const char* writer = "assign";
  SUBCASE("assign") { x.assign(0); }
  SUBCASE("an operator on a slice") { x.slice(0, 1, 1) += 1; }
  SUBCASE("the value of a variable") { T(w.value()) *= 2; }
  SUBCASE("a view") {
    x.mutable_view().data()[1] = 0;
    writer = "a write through a pointer, a view or an Eigen matrix";
  }
  SUBCASE("an Eigen map") {
    as_mutable_eigen(x).reverseInPlace();
    writer = "a write through a pointer, a view or an Eigen matrix";
  }
  CHECK_ERROR(tape.backward(loss), detail::concat("sum needs its input as it was in the forward pass, but ", writer));
}

TEST_CASE("a pointer from before the forward pass, and borrowed memory, are watched too") {
  std::vector<double> raw{11, 22};
  T x({2}, raw);
  double* first = raw.data();
  SUBCASE("a tensor's own memory") { first = x.mutable_view().data(); }
  SUBCASE("borrowed memory") { x = T::borrow(View(raw.data(), {2})); }
  Tape tape;
  const V w = tape.variable(T({2}, {1, 1}));
  tape.backward(sum(w * x));
  CHECK(distance(w.grad(), {11, 22}) == 0);
  const V loss = sum(w * x);
  *first = -*first;
  CHECK_ERROR(tape.backward(loss), "a write through a pointer");
}

TEST_CASE("after a write to any input or result, an operation gives the right gradient or an error") {
  using Operation = std::function<V(const V&, const V&)>;
  const Tokens ids{2, 0, 1};
  const auto row = [](const V& x) { return reshape(x.slice(0, 0, 1), {3}); };
  const std::vector<Operation> operations{
      [](const V& a, const V& b) { return a - b + 1; },
      [](const V& a, const V& b) { return a + exp(b); },
      [](const V& a, const V& b) { return matmul(a, b); },
      [&](const V& a, const V& b) { return linear(a, b, row(b), {.relu = true}); },
      [](const V& a, const V& b) { return linear(a, a, {}, {.residual = b}); },
      [&](const V& a, const V& b) { return layer_norm(a, row(b), row(b)); },
      [](const V& a, const V& b) { return max(a, 1) + max_pool(b); },
      [](const V& a, const V& b) { return softmax(a) + mean_pool(b); },
      [&](const V& a, const V& b) {
        return embedding(a, ids) + dropout(b, {0.5, Rng(1)});
      },
      [&](const V& a, const V& b) { return cross_entropy(a, ids).total + linear_cross_entropy(a, b, ids).total; },
      [](const V& a, const V& b) {
        return concatenate({transpose(a), b}, 0);
      },
      [](const V& a, const V& b) { return attention(a, b, b); },
      [](const V& a, const V& b) {
        const auto adjoint = [a, b](const T& dy) { return std::pair(dy * b.value(), dy * a.value()); };
        return custom_operation(a.value() * b.value(), adjoint, a, b);
      }};
  int errors = 0;
  int survivors = 0;
  for (const Operation& f : operations) {
    for (int tracked = 1; tracked < 4; ++tracked) {
      const auto gradients = [&](int written) {
        const std::array inputs{noise({3, 3}, 1), noise({3, 3}, 2)};
        Tape tape;
        const auto variable = [&](int i) { return (tracked >> i) % 2 != 0 ? tape.variable(inputs[i]) : V(inputs[i]); };
        const std::array x{variable(0), variable(1)};
        const V y = f(x[0], x[1]);
        if (written >= 0) T(written < 2 ? inputs[written] : y.value()) += 1;
        tape.backward(sum(square(y)));
        return concatenate<D>({x[tracked == 2 ? 1 : 0].grad(), x[tracked == 1 ? 0 : 1].grad()}, 0);
      };
      const V expected = gradients(-1);
      for (int written = 0; written < 3; ++written) {
        CAPTURE(&f - operations.data());
        CAPTURE(tracked);
        CAPTURE(written);
        try {
          const V found = gradients(written);
          CHECK(distance(found, expected) == 0);
          ++survivors;
        } catch (const Error& error) {
          support::check_holds(error.what(), "as it was in the forward pass, but assign has changed it");
          ++errors;
        }
      }
    }
  }
  CHECK(errors > 60);
  CHECK(survivors > 20);
}

TEST_CASE("writes that no adjoint can notice are no errors") {
  T buffer({2, 2}, {11, 0, 22, 0});
  const T x = buffer.slice(1, 0, 1);
  Tape tape;
  const V w = tape.variable(T({2, 1}, {1, 1}));
  const V loss = sum(w * x);
  SUBCASE("to an interleaved slice") { buffer.slice(1, 1, 1).assign(5); }
  SUBCASE("to one through a map") { as_mutable_eigen(buffer).col(1).setOnes(); }
  SUBCASE("to the input of a result that the loss does not use") {
    T other = noise({2, 1});
    const V unused = w * other;
    other.assign(0);
  }
  tape.backward(loss);
  CHECK(distance(w.grad(), {11, 22}) == 0);

  T(loss.value()).assign(0);
  buffer *= 2;
  tape.backward(sum(w * x));
  CHECK(distance(w.grad(), {33, 66}) == 0);
}

TEST_CASE("threads record from one buffer, and each writes its own part") {
  const T buffer = T::zeros({4, 8});
  std::vector<double> found(4);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (Index i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      for (int step = 1; step <= 300; ++step) {
        Tape tape;
        const V w = tape.variable(T::zeros({}));
        tape.backward(sum(w * buffer.slice(0, i, 1).assign(step)));
        found[i] += w.grad().item();
      }
    });
  }
  threads.clear();
  CHECK(found == std::vector<double>(4, 4 * 300 * 301));
}

TEST_CASE("a parameter that changes before backward is named") {
  const Parameter<D> w("w", noise({2, 2}));
  Gradients<D> gradients;
  Tape earlier;
  earlier.backward(sum(Context<D>{&earlier, &gradients}(w)));
  Tape tape;
  const V loss = sum(linear(tape.variable(noise({1, 2})), Context<D>{&tape, &gradients}(w)));
  std::string writer = "assign";
  SUBCASE("assign") { w.assign(1); }
  SUBCASE("update") {
    w.update([](T& x) { as_mutable_eigen(x).setOnes(); });
    writer = "Parameter::update";
  }
  SUBCASE("an optimiser") {
    SGD<D>({w}).step(gradients, 1);
    writer = "an optimiser's step";
  }
  SUBCASE("a loader") {
    detail::Access::state(w)->adopt(noise({2, 2}, 2));
    writer = "loading";
  }
  CHECK_ERROR(tape.backward(loss), "linear needs the parameter 'w' as it was in the forward pass, but " + writer);
}

TEST_CASE("products follow every update of a parameter") {
  const Parameter<D> w("w", T({1, 2}, {1, 2}));
  const auto product = [&] { return linear(T({1, 2}, {1, 1}), Context<D>{}(w)).item(); };
  CHECK(product() == 3);
  w.update([](T& x) { x = 2 * x; });
  CHECK(product() == 6);
  CHECK_ERROR(w.update([](T& x) { x.assign(5).item(); }), "not one element");
  CHECK(product() == 10);

  T handle;
  CHECK_ERROR(w.update([&](T& x) { handle = x.slice(1, 0, 1); }), "kept the tensor of 'w'");
  std::function<void()> later;
  CHECK_ERROR(w.update([&](T& x) { later = [map = as_mutable_eigen(x).col(0)]() mutable { map.setZero(); }; }),
              "kept the tensor of 'w'");
}

TEST_CASE("what was never written cannot be read") {
  T x = T::empty({2, 2});
  CHECK_ERROR(sum(x), "read before anything was written");
  CHECK_ERROR(x += 1, "read before anything was written");
  CHECK_ERROR(x.to_vector(), "read before anything was written");
  x.reshape({4}).assign(1);
  CHECK(sum(x).item() == 4);

  const Linear<D> layer(uninitialized, 2, 2);
  CHECK_ERROR(layer({}, x), "the parameter 'bias' was built uninitialized");
  layer.bias().assign(0);
  CHECK_ERROR(layer({}, x), "the parameter 'weight' was built uninitialized");
  layer.weight().update([](T& w) { w.slice(0, 0, 1).assign(1); });
  CHECK_ERROR(layer({}, x), "the parameter 'weight' was built uninitialized");
  layer.weight().update([](T& w) { w.slice(0, 1, 1).assign(2); });
  CHECK(distance(layer({}, x), {2, 4, 2, 4}) == 0);
}

TEST_CASE("assign refuses to lose a gradient, or to write an element twice") {
  Tape tape;
  const V x = tape.variable(T({2}, {1, -1}));
  T out = T::zeros({2});
  CHECK_ERROR(out += 2 * x, "would lose its gradient");
  CHECK(distance(out.assign(x > 0) += x.value(), {2, -1}) == 0);

  std::vector<double> raw{1, 2, 3};
  T windows = T::borrow(View(raw.data(), {2, 2}, {1, 1}));
  CHECK(sum(windows).item() == 8);
  CHECK_ERROR(windows += 1, "give several of its elements the same memory");
  windows.slice(0, 1, 1) += windows.slice(0, 0, 1);
  CHECK(distance(raw, {1, 3, 5}) == 0);
}

TEST_CASE("views and maps of a temporary keep its numbers") {
  const auto made = [] { return V(T({2, 2}, {1, 2, 3, 4})); };
  const auto map = as_eigen(made());
  const auto turned = as_eigen(made()).transpose();
  const auto view = made().view();
  const T& value = made().value();
  const T of_view = T::borrow(made().value().view());
  const T of_map = T::borrow(as_eigen(made()).transpose());
  const auto spoiled = spoil_freed_memory({2, 2});
  CHECK(map(1, 0) == 3);
  CHECK(turned(1, 0) == 2);
  CHECK((map * turned).eval()(1, 1) == 25);
  CHECK(view.data()[3] == 4);
  CHECK(distance(value, {1, 2, 3, 4}) == 0);
  CHECK(distance(of_view, {1, 2, 3, 4}) == 0);
  CHECK(distance(of_map, {1, 3, 2, 4}) == 0);
}

TEST_CASE("assignment to a tensor's map writes its numbers") {
  T a = T::zeros({2, 2});
  T b({2, 2}, {1, 2, 3, 4});
  as_mutable_eigen(a) = as_mutable_eigen(b);
  as_mutable_eigen(b) = 2 * as_eigen(a.transposed());
  CHECK(distance(a, {1, 2, 3, 4}) == 0);
  CHECK(distance(b, {2, 6, 4, 8}) == 0);
}
