// Registers the attention benchmarks.
#pragma once

#include <string>
#include <vector>

#include "case.hpp"

namespace bench {

/// Every combination runs. No shapes stands for the sweep and the targets.
struct Selection {
  std::vector<std::string> masks;
  std::vector<Size> shapes;
  std::vector<std::string> passes{"forward", "backward"};
  std::vector<std::string> layouts{"bhtd"};
};

/// 16,384 queries over all heads where the length allows, so that tensors are as large at every length.
Size sweep_shape(Index length);

/// `peak` is what `fma_peak` gave.
void register_attention(const Selection& selection, double peak);

}  // namespace bench
