// Arithmetic that only the CUDA backend has. The GPU is the emulator's.
#include <array>
#include <emulator.hpp>
#include <maskattn/cuda.hpp>
#include <optional>

#include "support/numbers.hpp"

using namespace maskattn;
using Gpu = Cuda<float>;

namespace {

struct AddAll : detail::gpu::KernelByThread {
  detail::gpu::ExactSums sums;
  View<const float> terms;

  void operator()() const {
    if (item() < terms.shape().size()) sums.add(sums.tensor, terms.data()[item()]);
  }
};

/// `start` plus the terms, each added by a thread of its own.
float exact_sum(float start, const std::vector<float>& terms) {
  using namespace detail::gpu;
  auto total = Tensor<Gpu>::full({1}, start);
  const auto on_device = Tensor<Gpu>::generate({std::ssize(terms)}, [&](Index i) { return terms[i]; });
  const Memory<ExactSum> memory = allocate_zeros<ExactSum>(3);
  const ExactSums sums{total.mutable_view().data(), 1, 3, memory.get()};
  launch("a sum", KernelByThread::blocks_for(on_device.size()), AddAll{{}, sums, on_device.view()});
  launch("a sum", 1, ExactSumKernel<float>{{}, sums});
  return total.item();
}

}  // namespace

TEST_CASE("an exact sum loses nothing to cancellation, in either order") {
  for (const auto order : {emulator::Order::ascending, emulator::Order::descending}) {
    const emulator::Scope scope({.order = order});
    for (int exponent = -95; exponent < 127; ++exponent) {
      CAPTURE(exponent);
      const float x = std::ldexp(exponent % 2 == 0 ? 1.9999999F : -1.0000001F, exponent);
      CHECK(exact_sum(0, {3e38F, 3e38F, x, 1e-9F, -3e38F, -1e-9F, -3e38F}) == x);
    }
    CHECK(exact_sum(1, std::vector<float>(1000, -0.375F)) == -374);
    CHECK(exact_sum(0, {3e38F, 3e38F}) == support::infinity);
    CHECK(std::isnan(exact_sum(0, {1, std::nanf(""), 2})));
  }
}

TEST_CASE("a GPU refuses int8") { CHECK_ERROR(CudaScope({.precision = Precision::int8}), "int8 is for the CPU"); }

TEST_CASE("a weight's product follows the precision of the moment, and the weight's latest value") {
  constexpr float fine = 1 + 0x1p-9F + 0x1p-20F;
  const std::pair<Precision, float> rounded[] = {
      {Precision::bf16, 1}, {Precision::fp32, fine}, {Precision::tf32, 1 + 0x1p-9F}, {Precision::bf16, 1}};
  Parameter<Gpu> w("w", Tensor<Gpu>::zeros({1, 1}));
  float size = 1;
  for (const auto& [written_in, unused] : rounded) {
    size *= 2;
    {
      const CudaScope scope({.precision = written_in});
      w.assign(Tensor<Gpu>::full({1, 1}, size * fine));
    }
    for (const auto& [precision, expected] : rounded) {
      const CudaScope scope({.precision = precision});
      CHECK(matmul(Var<Gpu>(Tensor<Gpu>::full({1, 1}, 1)), Context<Gpu>{}(w)).value().item() == size * expected);
    }
  }
}

TEST_CASE("a GPU's backward pass runs in the precision of its forward pass") {
  const auto x = Tensor<Gpu>::normal({5, 8}, Rng(1));
  const auto gradients = [&](Precision forward, Precision backward) {
    std::optional<CudaScope> scope(std::in_place, CudaOptions{.precision = forward});
    Tape tape;
    const Var w = tape.variable(x);
    const Var loss = sum(square(matmul(transpose(w), w)));
    const auto pass = attention_into(Tensor<Gpu>::empty(x.shape()), x, x, x);
    scope.emplace(CudaOptions{.precision = backward});
    tape.backward(loss);
    const auto dq = Tensor<Gpu>::empty(x.shape());
    pass.backward(x, dq, nullptr, nullptr);
    CHECK(CudaScope::current().precision == backward);
    return std::array{w.grad(), dq};
  };
  using enum Precision;
  for (const std::size_t i : {0, 1}) {
    CHECK(support::distance(gradients(fp32, bf16)[i], gradients(fp32, fp32)[i]) == 0);
    CHECK(support::distance(gradients(bf16, fp32)[i], gradients(bf16, bf16)[i]) == 0);
    CHECK(support::distance(gradients(bf16, bf16)[i], gradients(fp32, fp32)[i]) > 1e-4);
  }
}
