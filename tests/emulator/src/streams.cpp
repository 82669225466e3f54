// The order of work within and between streams.
#include "streams.hpp"

#include <utility>

namespace emulator::detail {

cudaStream_t Streams::create(bool blocking) {
  return reinterpret_cast<cudaStream_t>(&created_.emplace_back(Stream{.blocking = blocking}));
}

Stream* Streams::find(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return &legacy_;
  for (Stream& stream : created_) {
    if (reinterpret_cast<cudaStream_t>(&stream) == handle && !stream.destroyed) return &stream;
  }
  return nullptr;
}

Moment Streams::push(Stream& stream, std::function<void()> work, Moment after) {
  Task task{std::move(work), {after}};
  if (&stream == &legacy_) {
    for (Stream& other : created_) {
      if (other.blocking && !other.queue.empty()) task.after.push_back(other.end());
    }
  } else if (stream.blocking) {
    task.after.push_back(legacy_.end());
  }
  stream.queue.push_back(std::move(task));
  return stream.end();
}

std::vector<Moment> Streams::ends() {
  std::vector<Moment> all{legacy_.end()};
  for (Stream& stream : created_) all.push_back(stream.end());
  return all;
}

// A task only follows older ones, so the recursion never needs a task that it has begun.
void Streams::run_until(Moment moment) {
  Stream* stream = moment.stream;
  while (stream != nullptr && stream->finished < moment.tasks) {
    const Task& task = stream->queue.front();
    for (const Moment earlier : task.after) run_until(earlier);
    if (task.work) task.work();
    stream->queue.pop_front();
    ++stream->finished;
  }
}

}  // namespace emulator::detail
