// The sums of examples/own_mask_cuda.cu on the CPU, in one program with that file.
#include <maskattn/maskattn.hpp>

using namespace maskattn;

int main_on_gpu();

int main() {
  const Tensor<> q({3, 1}, {1, 1, 1}), k({3, 1}, {0, 0, 0}), v({3, 1}, {1, 2, 6}), dy({3, 1}, {0, 0, 1});
  const auto y = Tensor<>::empty({3, 1}), rate = Tensor<>::full({1}, std::log(2)), d_rate = Tensor<>::empty({1});
  attention_into(y, q, k, v, mask::causal * exp(-per_head(with_gradient(rate, d_rate)) * pos::offset))
      .backward(dy, nullptr, nullptr, nullptr);
  const bool right = std::abs(y.to_vector()[2] - 29 / 7.0) < 1e-5 && std::abs(d_rate.item() - 74 / 49.0) < 1e-5;
  return right ? main_on_gpu() : 2;
}
