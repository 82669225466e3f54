// The layer Conv1d: its parameters, and frame by frame against whole sequences.
#include "support/doubles.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// Strided, then depthwise and dilated, then grouped and strided again: six rows give one.
struct ConvFrontEnd : Module<D> {
  using Module::Module;
  Conv1d<D> first{part("first"), 2, 4, 5, {.stride = 3, .causal = true}};
  Conv1d<D> second{part("second"), 4, 4, 3, {.dilation = 4, .groups = 4, .causal = true}};
  Conv1d<D> third{part("third"), 4, 6, 3, {.stride = 2, .groups = 2, .causal = true}, init::normal(), false};

  V operator()(const Context<D>& context, const V& x) const {
    return third(context, second(context, first(context, x)));
  }
};

}  // namespace

TEST_CASE("Conv1d has PyTorch's parameters, and gradients reach them") {
  const ConvFrontEnd model(Rng(1));
  CHECK(model.parameters().size() == 5);
  CHECK(model.parameters("third.weight").front().shape() == Shape{6, 2, 3});
  CHECK_ERROR(model.third.bias(), "without a bias");
  const double largest = distance(model.first.weight().value(), T::zeros({4, 2, 5}));
  CHECK(largest < 1 / std::sqrt(10));
  CHECK(largest > 0.8 / std::sqrt(10));
  CHECK(model.first.output_sequences({7, 3}).length(0) == 3);

  const T x = noise({10, 2});
  Tape tape;
  Gradients<D> gradients;
  tape.backward(sum(square(model.first({.tape = &tape, .gradients = &gradients}, x, {7, 3}))));
  const V weight = tape.variable(model.first.weight().value().clone());
  tape.backward(sum(square(conv1d(x, weight, {}, {.stride = 3, .causal = true, .sequences = {7, 3}}))));
  CHECK(distance(gradients[model.first.weight()], weight.grad()) < 1e-13);
  CHECK(gradients.has(model.first.bias()));
}

TEST_CASE("causal convolutions stream to their whole-sequence result, and start again after a reset") {
  const ConvFrontEnd model(Rng(1));
  Stream<D> stream({.channels = 3});
  for (const Index rows : {6, 6, 12}) {
    const T x = noise({3, 120, 2}, stream.position());
    const T whole = model({}, x).value();
    stream.reset();
    for (Index t = 0; t < 120; t += rows) {
      const T frame = x.slice(1, t, rows);
      const V y = t % 24 == 0 ? stream(model, frame) : stream(model, frame.reshape({3 * rows, 2}));
      CHECK(distance(y, whole.slice(1, t / 6, rows / 6)) < 1e-13);
    }
  }
}

TEST_CASE("a frame that throws leaves a convolution's past as it was") {
  const ConvFrontEnd model(Rng(1));
  const auto failing = [&](const Context<D>& context, const V& x) { return matmul(model(context, x), noise({1})); };
  const T x = noise({60, 2});
  const T whole = model({}, x).value();
  Stream<D> stream;
  for (Index t = 0; t < 10; ++t) {
    CHECK_ERROR(stream(failing, noise({6, 2}, 7)), "do not fit");
    CHECK(distance(stream(model, x.slice(0, 6 * t, 6)), whole.slice(0, t, 1)) < 1e-13);
  }
}

TEST_CASE("Conv1d shows what it cannot build or stream") {
  CHECK_ERROR(Conv1d<D>(Rng(1), 4, 6, 3, {.groups = 4}), "4 inputs and 6 outputs");
  CHECK_ERROR(Conv1d<D>(Rng(1), 4, 6, 3, {.sequences = {3}}), "sequences go to each call");
  const Conv1d<D> strided(Rng(1), 2, 2, 3, {.stride = 2, .causal = true});
  Stream<D> stream({.channels = 2});
  Tape tape;
  CHECK_ERROR(stream(Conv1d<D>(Rng(1), 2, 2, 3, {.padding = 1}), noise({2, 2})), "set Conv1dOptions::causal");
  CHECK_ERROR(stream(strided, noise({3, 2})), "the stream has 2 channels");
  CHECK_ERROR(stream(strided, noise({2, 2})), "a multiple of the stride, 2");
  CHECK_ERROR(stream(strided, tape.variable(noise({4, 2}))), "would get no gradient");
  stream(strided, noise({4, 2}));
  CHECK_ERROR(stream(strided, noise({8, 2})), "another way than those before");
}
