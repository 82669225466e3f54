// Microbenchmarks of the other kernels that training spends its time in. `flops` counts multiplications and additions.
#include <benchmark/benchmark.h>

#include <maskattn/maskattn.hpp>

using namespace maskattn;

namespace {

Parameter<> noise(const Shape& shape) { return {"noise", Tensor<>::normal(shape, Rng(shape.size()), 0.1)}; }

/// Times `f(context)` and the backward pass from its sum.
void forward_and_backward(benchmark::State& state, Index flops, const auto& f) {
  Gradients<> gradients;
  for ([[maybe_unused]] auto iteration : state) {
    Tape tape;
    gradients.clear();
    tape.backward(sum(f(Context<>{&tape, &gradients})));
  }
  state.counters["flops"] = {static_cast<double>(flops), benchmark::Counter::kIsIterationInvariantRate};
}

void linear_layer(benchmark::State& state) {
  const Parameter<> x = noise({state.range(0), state.range(1)});
  const Parameter<> w = noise({state.range(2), state.range(1)});
  forward_and_backward(state, 6 * x.shape().size() * w.shape().rows(),
                       [&](const auto& in) { return linear(in(x), in(w)); });
}

void output_loss(benchmark::State& state) {
  const Parameter<> x = noise({state.range(0), state.range(1)});
  const Parameter<> w = noise({state.range(2), state.range(1)});
  const Tokens targets(state.range(0), 3);
  forward_and_backward(state, 6 * x.shape().size() * w.shape().rows(),
                       [&](const auto& in) { return linear_cross_entropy(in(x), in(w), targets, {0.1}).total; });
}

void product_shapes(benchmark::internal::Benchmark* b) {
  b->ArgNames({"rows", "in", "out"})->UseRealTime()->Unit(benchmark::kMillisecond);
}

}  // namespace

BENCHMARK(linear_layer)->Apply(product_shapes)->Args({512, 128, 128})->Args({512, 128, 256})->Args({4096, 512, 512});
BENCHMARK(output_loss)->Apply(product_shapes)->Args({512, 128, 8000});
