// What every rung of the ladder computes: the forward pass of one head, under a causal mask that fades with distance.
#pragma once

#include <Eigen/Core>
#include <limits>

namespace ladder {

using Eigen::Index;

inline constexpr Index width = 64;
inline constexpr float scale = 0.125F;  // 1 / sqrt(width)
inline constexpr float fade = 0.01F;
inline constexpr float hidden = -std::numeric_limits<float>::infinity();

/// A row for each position.
using Rows = Eigen::Matrix<float, Eigen::Dynamic, width, Eigen::RowMajor>;

/// log M[t, s]. Multiplying exp(score) by the mask is adding this to the score.
inline float log_mask(Index t, Index s) { return s <= t ? -fade * static_cast<float>(t - s) : hidden; }

/// With a plain loop. Each addition waits for the one before, since the compiler may not reorder them.
inline float score(const Rows& q, const Rows& k, Index t, Index s) {
  float dot = 0;
  for (Index c = 0; c < width; ++c) dot += q(t, c) * k(s, c);
  return dot * scale + log_mask(t, s);
}

}  // namespace ladder
