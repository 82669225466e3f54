// Queues of work that runs as late as CUDA's rules allow: only when the host waits for it, or for what follows it.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <vector>

namespace emulator::detail {

struct Stream;

/// The moment when a stream has finished its first `tasks`. The default has always passed.
struct Moment {
  Stream* stream = nullptr;
  std::size_t tasks = 0;
};

struct Task {
  std::function<void()> work;
  std::vector<Moment> after;
};

struct Stream {
  bool blocking = true;  ///< Whether it takes turns with the legacy stream.
  bool destroyed = false;
  std::size_t finished = 0;
  std::deque<Task> queue{};

  Moment end() { return {this, finished + queue.size()}; }
};

class Streams {
 public:
  cudaStream_t create(bool blocking);
  /// Null if the handle is not that of a living stream.
  Stream* find(cudaStream_t handle);

  /// Returns the moment when the work is done. Without work, the task only takes its place in the order.
  Moment push(Stream& stream, std::function<void()> work = {}, Moment after = {});
  std::vector<Moment> ends();

  static void run_until(Moment moment);

 private:
  Stream legacy_;
  std::list<Stream> created_;  // destroyed ones too, since their work and events live on
};

}  // namespace emulator::detail
