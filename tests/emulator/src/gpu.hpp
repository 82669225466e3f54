// The state of the one emulated GPU, and what all calls into it have in common.
#pragma once

#include <cuda_runtime.h>

#include <map>
#include <mutex>
#include <string>

#include "emulator.hpp"
#include "heap.hpp"
#include "maskattn/core/error.hpp"
#include "streams.hpp"

namespace emulator::detail {

using maskattn::detail::concat;

constexpr std::size_t most_shared_bytes = 163 << 10;  // an A100's

struct Gpu {
  std::mutex mutex;
  Settings settings;
  Counters counters;
  Heap heap;
  Streams streams;
  std::map<const void*, std::size_t> pinned;  ///< The size of each block of pinned host memory.
  std::vector<Barrier> barriers;
  cudaError_t fault = cudaSuccess;
  std::string fault_description;

  /// What every call fails with at the moment, if anything.
  cudaError_t status() const;
  /// Only the first fault counts.
  void raise(cudaError_t code, const std::string& description);

  /// Queues work that is dropped if there is a fault by then.
  cudaError_t submit(cudaStream_t handle, std::function<void()> work);
  cudaError_t wait(const std::vector<Moment>& moments);

  bool is_pinned(const void* data, std::size_t bytes) const;
};

/// Never destroyed, since static and thread-local objects free their memory late.
Gpu& gpu();

inline thread_local cudaError_t last_error = cudaSuccess;

/// Runs the body of a runtime call that releases something. These work after a fault, so that a test can go on.
template <class Body>
cudaError_t release_call(const Body& body) {
  const std::scoped_lock lock(gpu().mutex);
  const cudaError_t status = body();
  if (status != cudaSuccess) last_error = status;
  return status;
}

/// Runs the body of any other runtime call.
template <class Body>
cudaError_t call(const Body& body) {
  return release_call([&] { return gpu().status() != cudaSuccess ? gpu().status() : body(); });
}

}  // namespace emulator::detail
