// conv1d against plain loops, its gradients, and what it refuses.
#include <array>
#include <vector>

#include "support/doubles.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace maskattn;
using support::distance;

namespace {

struct ConvolvedRows {
  std::vector<double> values;
  std::vector<Index> lengths;
};

ConvolvedRows conv1d_by_loops(const T& x, const T& weight, const T& bias, const Conv1dOptions& options) {
  const Index out = weight.shape()[0];
  const Index in = weight.shape()[1];
  const Index reach = (weight.cols() - 1) * options.dilation;
  ConvolvedRows y;
  for (Index s = 0; s < options.sequences.count(); ++s) {
    const Index length = options.sequences.length(s);
    Index& count = y.lengths.emplace_back();
    for (Index first = options.causal ? -reach : -options.padding;
         length > 0 && first + reach < length + options.padding; first += options.stride, ++count) {
      for (Index o = 0; o < out; ++o) {
        double& total = y.values.emplace_back(bias.defined() ? bias.at({o}) : 0);
        for (Index tap = 0; tap < in * weight.cols(); ++tap) {
          const Index c = tap % in;
          const Index t = first + tap / in * options.dilation;
          if (t < 0 || t >= length) continue;
          total += weight.at({o, c, tap / in}) *
                   x.at({options.sequences.offset(s) + t, o / (out / options.groups) * in + c});
        }
      }
    }
  }
  return y;
}

}  // namespace

TEST_CASE("conv1d equals the plain loops and has its gradients, with any options") {
  // Inputs, outputs and groups: dense, wider than it is long, from one channel, grouped, and depthwise with and without
  // a multiplier.
  constexpr std::array<std::array<Index, 3>, 6> kinds{
      {{3, 2, 1}, {2, 30, 1}, {1, 4, 1}, {4, 6, 2}, {3, 3, 3}, {2, 4, 2}}};
  const std::array divisions{Sequences{18}, Sequences{9, 9}, Sequences{7, 0, 11}, Sequences{18, 0}};
  for (int trial = 0; trial < 240; ++trial) {
    const auto pick = [&](int label, Index count) { return static_cast<Index>(Rng(trial).bits(label) % count); };
    const auto [in, out, groups] = kinds[trial % 6];
    Conv1dOptions options{.stride = 1 + pick(0, 3),
                          .dilation = 1 + pick(1, 3),
                          .groups = groups,
                          .causal = pick(2, 3) == 0,
                          .sequences = divisions[trial / 6 % 4]};
    if (!options.causal) options.padding = pick(3, 4);
    const T x = pick(4, 2) == 0 ? noise({18, in}) : noise({in, 18}).transposed();
    const T weight = noise({out, in / groups, 1 + pick(5, 3)}, 2);
    const T bias = pick(6, 3) == 0 ? T() : noise({out}, 3);
    CAPTURE(trial);

    const ConvolvedRows expected = conv1d_by_loops(x, weight, bias, options);
    const V y = conv1d(x, weight, bias, options);
    CHECK(y.cols() == out);
    CHECK(y.view().contiguous());
    CHECK(distance(y, expected.values) < 1e-13);
    const Sequences sequences = conv1d_sequences(weight.cols(), options);
    REQUIRE(sequences.count() == std::ssize(expected.lengths));
    for (Index i = 0; i < sequences.count(); ++i) CHECK(sequences.length(i) == expected.lengths[i]);
    if (trial < 96) {
      CHECK(check_gradients([&](auto u, auto w, auto b) { return conv1d(u, w, b, options); }, x, weight, noise({out})));
    }
  }
}

TEST_CASE("long and wide convolutions equal the plain loops, and have their adjoints") {
  struct Sizes {
    Index time, in, out, kernel;
    Conv1dOptions options;
  };
  for (const auto& [time, in, out, kernel, options] :
       {Sizes{1100, 3, 3, 3, {.groups = 3, .padding = 2}},                   // rows that are folded
        Sizes{1100, 1, 1, 4, {.dilation = 2, .causal = true}},               // of one channel
        Sizes{2300, 2, 3, 2, {.stride = 2}},                                 // a long sum for the filters
        Sizes{40, 37, 37, 3, {.stride = 2, .groups = 37, .padding = 7}},     // several packets, and windows of zeros
        Sizes{90, 70, 41, 4, {.stride = 4, .dilation = 6, .causal = true}},  // several runs, and rows that no tap reads
        Sizes{30, 6, 70, 5, {.stride = 3, .dilation = 2, .groups = 2}}}) {
    CAPTURE(time);
    CAPTURE(in);
    const T x = noise({6, time, in}).slice(0, 0, time > 100 ? 2 : 6);
    const T weight = noise({out, in / options.groups, kernel}, 2);
    const T bias = noise({out}, 3);
    Conv1dOptions packed = options;
    packed.sequences = Sequences::uniform(x.shape()[0], time);
    const std::vector<double> expected = conv1d_by_loops(x.reshape({-1, in}), weight, bias, packed).values;

    Tape tape;
    const std::array inputs{tape.variable(x), tape.variable(weight)};
    const V y = conv1d(inputs[0], inputs[1], bias, options);
    CHECK(distance(y, expected) < 1e-12);
    const T dy = noise(y.shape(), 4);
    tape.backward(y, dy);
    // It is linear in each input, so a gradient's product with any direction is that of dy with the direction's result.
    const T dx = noise(x.shape(), 5);
    const T dw = noise(weight.shape(), 6);
    CHECK(distance(sum(inputs[0].grad() * dx), sum(dy * conv1d(dx, weight, {}, options))) < 1e-10);
    CHECK(distance(sum(inputs[1].grad() * dw), sum(dy * conv1d(x, dw, {}, options))) < 1e-10);
  }
}

TEST_CASE("a convolution and its gradients have the same bits on any number of threads") {
  const auto run = [] {
    Tape tape;
    const Var<> x = tape.variable(Tensor<>::normal({3, 900, 8}, Rng(1)));
    const Var<> weight = tape.variable(Tensor<>::normal({40, 4, 3}, Rng(2)));
    const Var<> y = conv1d(x, weight, {}, {.groups = 2, .padding = 1});
    tape.backward(sum(square(y)));
    return std::array{y.value().to_vector(), x.grad().to_vector(), weight.grad().to_vector()};
  };
  CHECK((support::on_threads(1, run) == support::on_threads(3, run)));
}

TEST_CASE("conv1d takes a batch as sequences of one length") {
  const T x = noise({7, 2, 4}).transposed(0, 1);
  for (const Index groups : {1, 2, 4}) {
    const T weight = noise({4, 4 / groups, 3}, 2);
    const Conv1dOptions options{.stride = 2, .groups = groups, .padding = 1};
    Conv1dOptions packed = options;
    packed.sequences = {7, 7};
    CHECK(conv1d(x, weight, {}, options).shape() == Shape{2, 4, 4});
    CHECK(distance(conv1d(x, weight, {}, options), conv1d_by_loops(x.reshape({14, 4}), weight, {}, packed).values) <
          1e-13);
    CHECK(check_gradients([&](auto u, auto w) { return conv1d(u, w, {}, options); }, x, weight));
  }
}

TEST_CASE("conv1d of nothing is empty, and its gradients are zero") {
  for (const Shape& shape : {Shape{0, 2}, Shape{0, 5, 2}, Shape{3, 0, 2}}) {
    for (const Index groups : {1, 2}) {
      Tape tape;
      const V weight = tape.variable(noise({2, 2 / groups, 3}));
      const V y = conv1d(tape.variable(noise(shape)), weight, {}, {.groups = groups, .padding = 1});
      CHECK(y.shape() == shape);
      tape.backward(sum(y));
      CHECK(distance(weight.grad(), T::zeros(weight.shape())) == 0);
    }
  }
}

TEST_CASE("after conv1d, a sequence's dropout still does not depend on its batch") {
  const Sequences both(std::array{6, 8}, std::array<Index, 2>{40, 41});
  const Sequences together = conv1d_sequences(3, {.stride = 2, .sequences = both});
  const Sequences alone = conv1d_sequences(3, {.stride = 2, .sequences = both.slice(1, 1)});
  CHECK(together.row_id(together.offset(1) + 1) == alone.row_id(1));
  CHECK(together.row_id(1) != alone.row_id(1));
  CHECK(!conv1d_sequences(3, {}).specified());
}

TEST_CASE("conv1d shows what is wrong") {
  const T x = noise({6, 4});
  const T weight = noise({2, 4, 3});
  CHECK_ERROR(conv1d(x, noise({2, 4})), "the weight [2, 4]");
  CHECK_ERROR(conv1d(x.transposed(), weight), "channels are the last axis");
  CHECK_ERROR(conv1d(x, weight, {}, {.groups = 2}), "groups = 2");
  CHECK_ERROR(conv1d(x, weight, noise({3})), "bias has shape [3] for 2 outputs");
  CHECK_ERROR(conv1d(x, weight, {}, {.stride = 0}), "stride is 0");
  CHECK_ERROR(conv1d(x, weight, {}, {.padding = 1, .causal = true}), "causal sets the padding");
  CHECK_ERROR(conv1d(x, weight, {}, {.sequences = {2, 4}}), "a sequence of 2 rows");
  CHECK_ERROR(conv1d(x, weight, {}, {.sequences = {3, 4}}), "add up to 7");
  CHECK_ERROR(conv1d(noise({1, 6, 4}), weight, {}, {.sequences = {6}}), "a batch already");
}
