// Times work on the GPU with CUDA events, on the library's default stream.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <maskattn/cuda.hpp>
#include <vector>

namespace bench {

class Event {
 public:
  Event() { check(cudaEventCreateWithFlags(&event_, cudaEventDefault)); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { maskattn::detail::gpu::check_later(cudaEventDestroy(event_)); }

  void record() const { check(cudaEventRecord(event_, maskattn::CudaOptions().stream)); }

  /// Waits for this event.
  double seconds_since(const Event& earlier) const {
    float milliseconds = 0;
    check(cudaEventSynchronize(event_));
    check(cudaEventElapsedTime(&milliseconds, earlier.event_, event_));
    return milliseconds / 1e3;
  }

 private:
  static void check(cudaError_t status) { maskattn::detail::gpu::check(status, "timing"); }

  cudaEvent_t event_ = nullptr;
};

/// The seconds of each of `count` calls. They are queued without waiting, so the host counts only if it falls behind.
inline std::vector<double> time_calls(const std::function<void()>& call, std::size_t count) {
  const std::vector<Event> marks(count + 1);
  marks[0].record();
  for (std::size_t i = 1; i <= count; ++i) {
    call();
    marks[i].record();
  }
  std::vector<double> durations(count);
  for (std::size_t i = 0; i < count; ++i) durations[i] = marks[i + 1].seconds_since(marks[i]);
  return durations;
}

/// As many calls as fill about `seconds`, judged by one that is not counted.
inline std::vector<double> time_for(const std::function<void()>& call, double seconds) {
  return time_calls(call, static_cast<std::size_t>(std::clamp(seconds / time_calls(call, 1)[0], 2.0, 1e4)));
}

struct Spread {
  double low = 0;  ///< The first quartile.
  double median = 0;
  double high = 0;

  explicit Spread(std::vector<double> values) {
    std::ranges::sort(values);
    const std::size_t n = values.size();
    low = values[n / 4];
    median = (values[(n - 1) / 2] + values[n / 2]) / 2;
    high = values[n - 1 - n / 4];
  }
};

}  // namespace bench
