// The CUDA runtime's calls for errors, the device, streams and events.
#include <cuda_runtime.h>

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "gpu.hpp"

using namespace emulator::detail;

using Clock = std::chrono::steady_clock;

struct CUevent_st {  // NOLINT(readability-identifier-naming)
  Moment recorded;
  std::shared_ptr<std::optional<Clock::time_point>> reached;  ///< Shared with a task, which may outlive the event.
};

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  const std::scoped_lock lock(gpu().mutex);
  if (error != cudaSuccess && error == gpu().fault) return gpu().fault_description.c_str();
  switch (error) {
    case cudaSuccess:
      return "no error";
    case cudaErrorInvalidValue:
      return "invalid argument";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInvalidConfiguration:
      return "invalid configuration argument";
    case cudaErrorInsufficientDriver:
      return "CUDA driver version is insufficient for CUDA runtime version";
    case cudaErrorNoDevice:
      return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice:
      return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle:
      return "invalid resource handle";
    default:
      return "unspecified launch failure";
  }
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call([&] {
    *count = 1;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return call([&] {
    *device = 0;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  return call([&] {
    if (device != 0) return cudaErrorInvalidDevice;
    *prop = {"Emulated GPU", 8, 0, 4, most_shared_bytes, 1 << 14, 0};
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call([] { return gpu().wait(gpu().streams.ends()); });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call([&] {
    if (flags > cudaStreamNonBlocking) return cudaErrorInvalidValue;
    *stream = gpu().streams.create(flags == cudaStreamDefault);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return release_call([&] {
    Stream* found = gpu().streams.find(stream);
    if (found == nullptr || found == gpu().streams.find(cudaStreamLegacy)) return cudaErrorInvalidResourceHandle;
    found->destroyed = true;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] {
    Stream* found = gpu().streams.find(stream);
    return found == nullptr ? cudaErrorInvalidResourceHandle : gpu().wait({gpu().streams.push(*found)});
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call([&] {
    Stream* found = gpu().streams.find(stream);
    if (found == nullptr) return cudaErrorInvalidResourceHandle;
    if (found->queue.empty()) return cudaSuccess;
    return gpu().wait({found->end()}) == cudaSuccess ? cudaErrorNotReady : gpu().fault;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return call([&] {
    Stream* found = gpu().streams.find(stream);
    if (found == nullptr || event == nullptr) return cudaErrorInvalidResourceHandle;
    gpu().streams.push(*found, {}, event->recorded);
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return call([&] {
    *event = new CUevent_st;
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return release_call([&] {
    if (event == nullptr) return cudaErrorInvalidResourceHandle;
    delete event;
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&] {
    Stream* found = gpu().streams.find(stream);
    if (found == nullptr || event == nullptr) return cudaErrorInvalidResourceHandle;
    event->reached = std::make_shared<std::optional<Clock::time_point>>();
    event->recorded = gpu().streams.push(*found, [reached = event->reached] { *reached = Clock::now(); });
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] { return event == nullptr ? cudaErrorInvalidResourceHandle : gpu().wait({event->recorded}); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call([&] {
    if (start == nullptr || end == nullptr || !start->reached || !end->reached) return cudaErrorInvalidResourceHandle;
    if (!*start->reached || !*end->reached) return cudaErrorNotReady;
    *milliseconds = std::chrono::duration<float, std::milli>(**end->reached - **start->reached).count();
    return cudaSuccess;
  });
}
