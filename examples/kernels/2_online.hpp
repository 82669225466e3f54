// Rung 2: the online softmax (Milakov and Gimelshein 2018). It stores no score, so its memory is linear in T.
#pragma once

#include <array>
#include <cmath>

#include "head.hpp"

namespace ladder {

/// The sums are kept relative to the highest score so far. When a higher one comes, they shrink to fit it.
inline Rows online(const Rows& q, const Rows& k, const Rows& v) {
  Rows y(q.rows(), width);
  for (Index t = 0; t < q.rows(); ++t) {
    float top = hidden;
    float total = 0;
    std::array<float, width> sum{};
    for (Index s = 0; s < k.rows(); ++s) {
      const float x = score(q, k, t, s);
      if (x > top) {
        const float shrink = std::exp(top - x);
        for (float& each : sum) each *= shrink;
        total *= shrink;
        top = x;
      }
      const float weight = std::exp(x - top);
      for (Index c = 0; c < width; ++c) sum[c] += weight * v(s, c);
      total += weight;
    }
    for (Index c = 0; c < width; ++c) y(t, c) = sum[c] / total;
  }
  return y;
}

}  // namespace ladder
