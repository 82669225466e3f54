// A mask of your own on a GPU, forward and backward, in memory and on a stream that are yours too.
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <maskattn/cuda.hpp>

using namespace maskattn;

namespace {

/// Earlier keys fade with distance. This runs on the host and returns a formula, which nvcc compiles into the kernels.
auto fading(const auto& rate) { return mask::causal * exp(-per_head(rate) * pos::offset); }

/// One head of width 1 over three positions. All scores are 0 and the mask halves at each step back, so the last query
/// weighs the values 1/7, 2/7 and 4/7. Its output is the loss.
struct Numbers {
  float q[3]{1, 1, 1}, k[3]{0, 0, 0}, v[3]{1, 2, 6}, dy[3]{0, 0, 1}, rate = std::log(2.0F);
  float y[3]{}, dk[3]{}, dv[3]{}, d_rate = 0;
};

/// Queues the work on the stream, and does not wait for it. `at` points into the GPU's memory.
void attend(Numbers* at, cudaStream_t stream) {
  const CudaScope scope({.precision = Precision::fp32, .stream = stream});
  const auto column = [](float* data) { return Tensor<Cuda<float>>::borrow(View(data, Shape{3, 1})); };
  const auto single = [](float* data) { return Tensor<Cuda<float>>::borrow(View(data, Shape{1})); };

  const auto mask = fading(with_gradient(single(&at->rate), single(&at->d_rate)));
  const auto pass = attention_into(column(at->y), column(at->q), column(at->k), column(at->v), mask);
  pass.backward(column(at->dy), nullptr, column(at->dk), column(at->dv));  // dq is not wanted
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw Error(cudaGetErrorString(status));
}

Numbers on_gpu(Numbers numbers) {
  cudaStream_t stream = nullptr;
  void* memory = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaMalloc(&memory, sizeof numbers));

  check(cudaMemcpyAsync(memory, &numbers, sizeof numbers, cudaMemcpyHostToDevice, stream));
  attend(static_cast<Numbers*>(memory), stream);
  check(cudaMemcpyAsync(&numbers, memory, sizeof numbers, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));

  check(cudaFree(memory));
  check(cudaStreamDestroy(stream));
  return numbers;
}

bool is(const char* name, const float* found, std::initializer_list<double> expected) {
  const bool right = std::equal(expected.begin(), expected.end(), found,
                                [](double wanted, double x) { return std::abs(x - wanted) < 1e-5; });
  std::cout << name << (right ? " is right\n" : " is wrong\n");
  return right;
}

}  // namespace

int main() try {
  const std::string gpu = Cuda<float>::device();  // or an Error that says why there is none
  std::cout << "on " << gpu << '\n';
  const Numbers found = on_gpu({});

  // A score's gradient is its weight times (v - y). k gets that times q, and the rate gets its sum times -offset.
  const bool right = is("y", found.y, {1, 5 / 3.0, 29 / 7.0}) && is("dv", found.dv, {1 / 7.0, 2 / 7.0, 4 / 7.0}) &&
                     is("dk", found.dk, {-22 / 49.0, -30 / 49.0, 52 / 49.0}) &&
                     is("d_rate", &found.d_rate, {74 / 49.0});
  return right ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
