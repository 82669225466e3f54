// The CUDA runtime's calls that allocate and free memory.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdlib>

#include "gpu.hpp"

using namespace emulator::detail;

/// The pool is only a tally. Memory is really reused later than a pool would, so that a stale pointer finds NaN.
struct CUmemPoolHandle_st {  // NOLINT(readability-identifier-naming)
  std::size_t lent_bytes = 0;
};

namespace {

CUmemPoolHandle_st the_pool;

Allocation* reserve(std::size_t bytes) {
  std::size_t& live = gpu().counters.live_bytes;
  const std::size_t limit = gpu().settings.memory_limit;
  Allocation* allocation = bytes <= limit && live <= limit - bytes ? gpu().heap.reserve(bytes) : nullptr;
  if (allocation != nullptr) live += bytes;
  return allocation;
}

void retire(Allocation& allocation) {
  const std::size_t bytes = allocation.bytes;
  if (!gpu().heap.retire(allocation)) {
    gpu().raise(cudaErrorIllegalAddress, concat("a write just outside an allocation of ", bytes, " bytes"));
  }
}

cudaError_t free_in_order(void* data, cudaStream_t handle) {
  if (data == nullptr) return cudaSuccess;
  Stream* stream = gpu().streams.find(handle);
  if (stream == nullptr) return cudaErrorInvalidResourceHandle;
  Allocation* allocation = gpu().heap.find(data, 0);
  if (allocation == nullptr || allocation->data != data || !allocation->held) return cudaErrorInvalidValue;
  allocation->held = false;
  gpu().counters.live_bytes -= allocation->bytes;
  if (allocation->pooled) the_pool.lent_bytes -= allocation->bytes;
  gpu().streams.push(*stream, [allocation] {
    if (allocation->usable) return retire(*allocation);
    gpu().raise(cudaErrorIllegalAddress, "a free on a stream that did not wait for the allocation");
  });
  return cudaSuccess;
}

}  // namespace

cudaError_t cudaMalloc(void** data, std::size_t bytes) {
  return call([&] {
    Allocation* allocation = reserve(bytes);
    if (allocation == nullptr) return cudaErrorMemoryAllocation;
    const Heap::Access access(gpu().heap);
    gpu().heap.activate(*allocation);
    *data = allocation->data;
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* data) {
  return release_call([&] {
    gpu().wait(gpu().streams.ends());
    const cudaError_t status = free_in_order(data, cudaStreamLegacy);
    return status != cudaSuccess ? status : gpu().wait(gpu().streams.ends());
  });
}

cudaError_t cudaMallocHost(void** data, std::size_t bytes) {
  return call([&] {
    *data = std::malloc(bytes);
    if (*data == nullptr) return cudaErrorMemoryAllocation;
    gpu().pinned[*data] = bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaFreeHost(void* data) {
  return release_call([&] {
    if (data == nullptr) return cudaSuccess;
    if (!gpu().pinned.contains(data)) return cudaErrorInvalidValue;
    gpu().wait(gpu().streams.ends());
    gpu().pinned.erase(data);
    std::free(data);
    return cudaSuccess;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* data) {
  return call([&] {
    attributes->type = gpu().heap.contains(data)  ? cudaMemoryTypeDevice
                       : gpu().is_pinned(data, 0) ? cudaMemoryTypeHost
                                                  : cudaMemoryTypeUnregistered;
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* props) {
  return call([&] {
    const bool on_device = props->location.type == cudaMemLocationTypeDevice && props->location.id == 0;
    if (props->allocType != cudaMemAllocationTypePinned || !on_device) return cudaErrorInvalidValue;
    *pool = &the_pool;
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr, void* value) {
  return call([&] { return pool == &the_pool && value != nullptr ? cudaSuccess : cudaErrorInvalidValue; });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t bytes_to_keep) {
  return call([&] {
    if (pool != &the_pool) return cudaErrorInvalidValue;
    gpu().counters.pool_bytes = std::clamp(bytes_to_keep, pool->lent_bytes, gpu().counters.pool_bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaMallocFromPoolAsync(void** data, std::size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return call([&] {
    if (pool != &the_pool) return cudaErrorInvalidValue;
    Stream* found = gpu().streams.find(stream);
    if (found == nullptr) return cudaErrorInvalidResourceHandle;
    Allocation* allocation = reserve(bytes);
    if (allocation == nullptr) return cudaErrorMemoryAllocation;
    allocation->pooled = true;
    pool->lent_bytes += bytes;
    if (pool->lent_bytes > gpu().counters.pool_bytes) {
      gpu().counters.pool_bytes = pool->lent_bytes;
      ++gpu().counters.pool_growths;
    }
    gpu().streams.push(*found, [allocation] { gpu().heap.activate(*allocation); });
    *data = allocation->data;
    return cudaSuccess;
  });
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  return release_call([&] { return free_in_order(data, stream); });
}
