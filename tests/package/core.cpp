// A user of the core: attends over its own memory, checks the result, and prints how it was built and the result's
// bits.
#include <bit>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <maskattn/maskattn.hpp>

#if defined(MASKATTN_HAS_STORAGE) && !defined(MASKATTN_HAS_IO)
#include <maskattn/storage.hpp>
#endif
#if defined(WANTS_PARENTS_EIGEN) && !defined(GOT_PARENTS_EIGEN)
#error "maskattn::maskattn does not bring the parent's Eigen3::Eigen"
#endif

using namespace maskattn;

using Block = Stack<DMAN, SAN, FFN, SMAN<4>>;

namespace {

constexpr Index length = 320;  // enough work for several threads
constexpr Index width = 32;

/// A hash of the result, or 0 if it is wrong.
std::uint64_t attend() {
  std::vector<float> x(length * width), y(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(Rng(1).bits(i) % 1000) / 1000;
  const auto matrix = [](std::vector<float>& m) { return Tensor<>::borrow(View(m.data(), Shape{length, width})); };
  attention_into(matrix(y), matrix(x), matrix(x), matrix(x), mask::causal);

  double sum = 0, total = 0;  // of the last query's first column
  for (Index key = 0; key < length; ++key) {
    double score = 0;
    for (Index i = 0; i < width; ++i) score += x[(length - 1) * width + i] * x[key * width + i];
    const double weight = std::exp(score / std::sqrt(width));
    sum += weight * x[key * width];
    total += weight;
  }
  std::uint64_t hash = 1;
  for (const float value : y) hash = hash * 1'000'003 + std::bit_cast<std::uint32_t>(value);
  return std::abs(y[(length - 1) * width] - sum / total) < 1e-5 ? hash : 0;
}

}  // namespace

int main() {
  const std::uint64_t bits = attend();
  int wrong = bits == 0 ? 1 : 0;
#if defined(_OPENMP)
#pragma omp parallel num_threads(3) reduction(+ : wrong)
  wrong += attend() == bits ? 0 : 1;
#endif
  std::cout << build_info() << "\nbits: " << bits << '\n';
  return wrong;
}
