// The CUDA runtime's copies, which make the host wait only where CUDA promises to.
#include <cuda_runtime.h>

#include <cstring>
#include <vector>

#include "gpu.hpp"

using namespace emulator::detail;

namespace {

bool valid(const void* data, std::size_t bytes, bool on_device) {
  return on_device ? gpu().heap.held(data, bytes) : data != nullptr && !gpu().heap.contains(data);
}

/// Asked again when the work runs, since another stream may own the allocation or the free.
bool reachable(const void* data, std::size_t bytes) {
  if (!gpu().heap.contains(data) || gpu().heap.usable(data, bytes)) return true;
  gpu().raise(cudaErrorIllegalAddress, "a copy or fill of memory that another stream has freed or not yet allocated");
  return false;
}

bool pageable(const void* data, std::size_t bytes) {
  return !gpu().heap.contains(data) && !gpu().is_pinned(data, bytes);
}

cudaError_t submit_copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  if (!valid(to, bytes, kind != cudaMemcpyDeviceToHost) || !valid(from, bytes, kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  gpu().counters.uploads += kind == cudaMemcpyHostToDevice;
  gpu().counters.downloads += kind == cudaMemcpyDeviceToHost;

  std::vector<std::byte> staged;  // the driver reads pageable memory before it returns
  if (const auto* begin = static_cast<const std::byte*>(from); pageable(from, bytes)) {
    staged.assign(begin, begin + bytes);
  }
  return gpu().submit(stream, [=, staged = std::move(staged)] {
    if (reachable(to, bytes) && reachable(from, bytes)) std::memcpy(to, staged.empty() ? from : staged.data(), bytes);
  });
}

cudaError_t wait_for(cudaStream_t stream) { return gpu().wait({gpu().streams.push(*gpu().streams.find(stream))}); }

}  // namespace

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return call([&] {
    // An upload from pageable memory waits for earlier work, but may return before its own bytes have arrived.
    const bool staged = pageable(from, bytes);
    if (staged && wait_for(cudaStreamLegacy) != cudaSuccess) return gpu().fault;
    const cudaError_t status = submit_copy(to, from, bytes, kind, cudaStreamLegacy);
    return status != cudaSuccess || staged || kind == cudaMemcpyDeviceToDevice ? status : wait_for(cudaStreamLegacy);
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&] {
    const cudaError_t status = submit_copy(to, from, bytes, kind, stream);
    return status == cudaSuccess && bytes > 0 && pageable(to, bytes) ? wait_for(stream) : status;
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return call([&] {
    if (bytes == 0) return cudaSuccess;
    if (!gpu().heap.held(to, bytes)) return cudaErrorInvalidValue;
    return gpu().submit(stream, [=] {
      if (reachable(to, bytes)) std::memset(to, value, bytes);
    });
  });
}
