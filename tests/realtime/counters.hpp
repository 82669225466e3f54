// Counts this thread's calls to the C library's allocator and locks, by standing in front of them.
#pragma once

#include <ostream>

namespace support {

struct Calls {
  long allocations = 0;  ///< Freeing counts too.
  long locks = 0;

  friend bool operator==(const Calls&, const Calls&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Calls& calls) {
    return out << calls.allocations << " allocations and " << calls.locks << " locks";
  }
};

/// If not, the test should return: the line printed here makes CTest report it as skipped.
bool can_count();

Calls& this_threads_calls();

Calls calls_in(const auto& work) {
  this_threads_calls() = {};
  work();
  return this_threads_calls();
}

}  // namespace support
