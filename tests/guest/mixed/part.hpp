// What each build of part.cpp offers to the program, in types that do not depend on its flags.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace guest {

/// Called from inside a kernel, on its thread, with the number of floats that it works on at once.
using Observer = std::function<void(std::size_t width)>;

struct Part {
  std::size_t width;  ///< Of its own packets.

  /// Attention on Eigen matrices, through each of the functions that take them.
  std::vector<float> (*attend)(const Observer& observer);

  /// The output of an encoder of that depth.
  std::vector<float> (*encode)(int layers);
};

extern const Part least;   ///< For the oldest processors of this family.
extern const Part native;  ///< For this processor.
extern const Part serial;  ///< The same, without oneTBB.

}  // namespace guest
