// Memory that the GPU shares with the host, and between the host's threads. The GPU is the emulator's.
#include <doctest/doctest.h>

#include <future>
#include <maskattn/cuda.hpp>

using namespace maskattn;
using Gpu = Cuda<float>;

TEST_CASE("borrowing memory that the GPU cannot reach is an error at once") {
  float host[2] = {1, 2};
  CHECK_THROWS_WITH_AS(Tensor<Gpu>::borrow(View(host, Shape{2})), doctest::Contains("cannot reach this memory"), Error);
  CHECK(Tensor<Gpu>::borrow(View(host, Shape{0})).size() == 0);
  const Tensor<Gpu> owner = Tensor<Gpu>::full({2}, 3);
  CHECK(sum(Tensor<Gpu>::borrow(owner.view())).item() == 6);
}

TEST_CASE("threads on streams of their own share a weight from its first use") {
  const Parameter<Gpu> w("w", Tensor<Gpu>::full({2, 1}, 3));
  const auto product = [&] { return matmul(Var<Gpu>(Tensor<Gpu>::full({1, 2}, 1)), Context<Gpu>{}(w)).value(); };
  cudaStream_t streams[2] = {};
  for (cudaStream_t& stream : streams)
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  {
    const CudaScope scope({.precision = Precision::bf16, .stream = streams[0]});
    const Tensor<Gpu> queued = product();
    auto other = std::async(std::launch::async, [&] {
      const CudaScope own({.precision = Precision::bf16, .stream = streams[1]});
      return product().item();
    });
    CHECK(other.get() == 6);
    CHECK(queued.item() == 6);
  }
  for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

TEST_CASE("a write through a device pointer before backward is an error") {
  Tensor<Gpu> x({2}, {11, 22});
  float* device = x.mutable_view().data();
  Tape tape;
  const Var w = tape.variable(Tensor<Gpu>::zeros({2}));
  tape.backward(sum(w * x));
  CHECK(w.grad().to_vector() == std::vector<float>{11, 22});
  const Var loss = sum(w * x);
  REQUIRE(cudaMemsetAsync(device + 1, 0, sizeof(float), cudaStreamLegacy) == cudaSuccess);
  CHECK_THROWS_WITH_AS(tape.backward(loss), doctest::Contains("a write through a pointer"), Error);
}
