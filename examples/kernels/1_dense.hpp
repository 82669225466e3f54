// Rung 1: the definition. It stores all T x T scores, and computes those that the mask hides too.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "head.hpp"

namespace ladder {

inline Rows dense(const Rows& q, const Rows& k, const Rows& v) {
  const Index length = q.rows();
  std::vector<float> scores(length * length);
  for (Index t = 0; t < length; ++t) {
    for (Index s = 0; s < length; ++s) scores[t * length + s] = score(q, k, t, s);
  }

  Rows y = Rows::Zero(length, width);
  for (Index t = 0; t < length; ++t) {
    const auto row = std::span(scores).subspan(t * length, length);
    const float top = std::ranges::max(row);  // It cancels in the quotient, and keeps exp from overflowing.
    float total = 0;
    for (float& x : row) total += x = std::exp(x - top);
    for (Index s = 0; s < length; ++s) {
      for (Index c = 0; c < width; ++c) y(t, c) += row[s] / total * v(s, c);
    }
  }
  return y;
}

}  // namespace ladder
