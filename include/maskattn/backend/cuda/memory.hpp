// Device memory from a stream-ordered pool, and copies to and from it. The host blocks on a download, and when the 16
// MiB staging buffer for uploads is full.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>

#include "maskattn/backend/cuda/runtime.hpp"
#include "maskattn/core/pool.hpp"

namespace maskattn::detail::gpu {

/// It may be dropped as soon as the kernels that use it are queued.
template <class T>
using Memory = std::shared_ptr<T>;

/// Never null, since a null view means that a result is not wanted.
template <class T>
Memory<T> allocate(Index count) {
  const std::size_t bytes = std::max<std::size_t>(count, 1) * sizeof(T);
  void* data = nullptr;
  check(cudaMallocFromPoolAsync(&data, bytes, device().pool, stream()), "allocating ", bytes, " bytes on the GPU");
  return {static_cast<T*>(data), [](T* block) { check_later(cudaFreeAsync(block, stream())); }, PoolAllocator<T>{}};
}

template <class T>
Memory<T> allocate_zeros(Index count) {
  Memory<T> zeros = allocate<T>(count);
  check(cudaMemsetAsync(zeros.get(), 0, count * sizeof(T), stream()), "clearing memory");
  return zeros;
}

/// A kernel that reads an ordinary host pointer corrupts the CUDA context, with an error that names no cause.
inline void require_reachable(const void* data) {
  if (data == nullptr || device().reads_host_memory) return;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, data), "asking about borrowed memory");
  require(
      attributes.type != cudaMemoryTypeUnregistered,
      "Tensor::borrow: the GPU cannot reach this memory. Take it from cudaMalloc, or construct a tensor, which copies");
}

/// A pinned staging buffer for uploads, because a copy from pageable memory may wait for the stream.
class UploadBuffer {
 public:
  static UploadBuffer& local() {
    thread_local UploadBuffer buffer;
    return buffer;
  }

  void send(std::byte* to, std::span<const std::byte> from) {
    while (!from.empty()) {
      if (used_ == capacity) drain();
      const std::size_t bytes = std::min(from.size(), capacity - used_);
      std::memcpy(data_ + used_, from.data(), bytes);
      check(cudaMemcpyAsync(to, data_ + used_, bytes, cudaMemcpyHostToDevice, stream()), "copying to the GPU");
      used_ = round_up(used_ + bytes, 256);
      to += bytes;
      from = from.subspan(bytes);
    }
  }

  /// Waits for the stream, after which all the memory is free again.
  void drain() {
    synchronize();
    used_ = 0;
  }

  UploadBuffer(const UploadBuffer&) = delete;
  UploadBuffer& operator=(const UploadBuffer&) = delete;

 private:
  static constexpr std::size_t capacity = std::size_t{16} << 20;

  UploadBuffer() {
    void* pinned = nullptr;
    check(cudaMallocHost(&pinned, capacity), "pinning host memory");
    data_ = static_cast<std::byte*>(pinned);
  }
  ~UploadBuffer() {
    check_later(cudaStreamSynchronize(stream()));
    check_later(cudaFreeHost(data_));
  }

  std::byte* data_ = nullptr;
  std::size_t used_ = 0;
};

template <class T>
void upload(T* to, std::span<const T> from) {
  UploadBuffer::local().send(reinterpret_cast<std::byte*>(to), std::as_bytes(from));
}

/// A contiguous range of the host's, in new device memory.
template <class Range, class T = typename Range::value_type>
Memory<T> uploaded(const Range& host) {
  Memory<T> copy = allocate<T>(std::ssize(host));
  upload(copy.get(), std::span<const T>(host));
  return copy;
}

template <class T>
void download(std::span<T> to, const T* from) {
  if (to.empty()) return;
  check(cudaMemcpyAsync(to.data(), from, to.size_bytes(), cudaMemcpyDeviceToHost, stream()), "copying from the GPU");
  UploadBuffer::local().drain();
}

inline void release_unused_memory() {
  synchronize();
  check(cudaMemPoolTrimTo(device().pool, 0), "releasing memory");
}

}  // namespace maskattn::detail::gpu
