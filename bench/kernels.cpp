// Microbenchmarks of the kernels that training spends its time in. `flops` counts multiplications and additions.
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

/// Attention under `make_mask(context)`.
void attend(benchmark::State& state, const auto& make_mask) {
  const Index length = state.range(2);
  const AttentionOptions options{state.range(1), Sequences::uniform(state.range(0), length)};
  const Shape shape{options.sequences.rows(), options.heads * state.range(3)};
  const std::array qkv{noise(shape), noise(shape), noise(shape)};
  forward_and_backward(state, 14 * shape.size() * length, [&](const auto& in) {
    return attention(in(qkv[0]), in(qkv[1]), in(qkv[2]), make_mask(in), options);
  });
}

void san(benchmark::State& state) {
  attend(state, [](const auto& /*in*/) { return mask::full; });
}

void dman(benchmark::State& state) {
  const Parameter<> a = noise({state.range(0) * state.range(2)});
  const Parameter<> p = noise({65});
  const Parameter<> u = noise({state.range(1)});
  attend(state, [&](const auto& in) { return sigmoid(per_query(in(a)) + per_offset(in(p)) + per_head(in(u))); });
}

void product_shapes(benchmark::internal::Benchmark* b) {
  b->ArgNames({"rows", "in", "out"})->UseRealTime()->Unit(benchmark::kMillisecond);
}

void attention_shapes(benchmark::internal::Benchmark* b) {
  b->ArgNames({"B", "H", "T", "d"})->UseRealTime()->Unit(benchmark::kMillisecond);
  b->Args({36, 4, 14, 32})->Args({128, 4, 32, 32})->Args({16, 8, 128, 64})->Args({2, 8, 1024, 64});
}

}  // namespace

BENCHMARK(linear_layer)->Apply(product_shapes)->Args({512, 128, 128})->Args({512, 128, 256})->Args({4096, 512, 512});
BENCHMARK(output_loss)->Apply(product_shapes)->Args({512, 128, 8000});
BENCHMARK(san)->Apply(attention_shapes);
BENCHMARK(dman)->Apply(attention_shapes);
