// Expressions own their operands, so `auto` may keep one. AddressSanitizer sees any that does not.
#include <maskattn/attention/pass.hpp>
#include <maskattn/backend/cpu/cpu.hpp>

#include "support/numbers.hpp"

using namespace maskattn;
using support::distance;

namespace {

/// With equal scores, each query's mean of the values 1, 2, 4 and 8, weighted by the mask.
Tensor<> means(const auto& kept) {
  const auto zeros = Tensor<>::zeros({4, 1});
  auto y = Tensor<>::empty({4, 1});
  attention_into(y, zeros, zeros, Tensor<>({4, 1}, {1, 2, 4, 8}), kept);
  return y;
}

auto from_locals() {
  const int radius = 1;
  const auto near = mask::band(radius);
  const Tensor<> halves({4}, {0.5, 1.5, 0.5, 1.5});
  return near * per_key(halves + halves);
}

}  // namespace

TEST_CASE("a mask of temporaries is valid on a later line") {
  auto kept = mask::band(2) * mask::causal;
  CHECK(distance(means(kept), {1, 1.5, 7 / 3.0, 14 / 3.0}) < 1e-6);
}

TEST_CASE("a mask outlives the numbers, masks and tensors that it was made from") {
  auto kept = from_locals();
  CHECK(distance(means(kept), {7 / 4.0, 11 / 5.0, 34 / 7.0, 7}) < 1e-6);
}
