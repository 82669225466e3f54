// Checks and times each rung of the ladder of attention kernels, and then the library's own, all on one thread.
#include <tbb/global_control.h>

#include <chrono>
#include <iomanip>
#include <iostream>
#include <maskattn/maskattn.hpp>

#include "1_dense.hpp"
#include "2_online.hpp"
#include "3_tiled.hpp"
#include "4_vectorised.hpp"

using namespace maskattn;
using ladder::Rows;

constexpr auto fading = mask::causal * exp(-ladder::fade * pos::offset);

Rows by_library(const Rows& q, const Rows& k, const Rows& v) {
  Rows y(q.rows(), ladder::width);
  attention_into(y, q, k, v, fading);
  return y;
}

/// A dense loop in double precision.
Rows by_reference(const Rows& q, const Rows& k, const Rows& v) {
  const auto exact = [](const Rows& x) {
    return Tensor<Reference>::generate({x.rows(), x.cols()}, [&](Index i) { return x(i); });
  };
  return as_eigen(attention(exact(q), exact(k), exact(v), fading).value()).cast<float>();
}

int main() {
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  constexpr Index length = 2000;  // No multiple of a tile, so that the edges are checked too.
  const auto noise = [](int seed) -> Rows { return as_eigen(Tensor<>::normal({length, ladder::width}, Rng(seed))); };
  const Rows q = noise(1), k = noise(2), v = noise(3);
  const Rows expected = by_reference(q, k, v);

  bool all_right = true;
  const auto climb = [&](const char* name, auto kernel) {
    std::chrono::duration<double, std::milli> best = std::chrono::hours(1);
    Rows y;
    for (int round = 0; round < 3; ++round) {
      const auto start = std::chrono::steady_clock::now();
      y = kernel(q, k, v);
      best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    const float error = (y - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
    all_right = all_right && error < 1e-5F;
    std::cout << std::setw(14) << name << std::fixed << std::setprecision(1) << std::setw(8) << best.count()
              << " ms, error " << std::scientific << error << '\n';
  };
  climb("dense", ladder::dense);
  climb("online softmax", ladder::online);
  climb("tiled", ladder::tiled);
  climb("vectorised", ladder::vectorised);
  climb("maskattn", by_library);
  return all_right ? 0 : 1;
}
