// The CUDA runtime, apart from memory: the device, the calling thread's stream and precision, launches and errors.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "maskattn/backend/cuda/intrinsics.hpp"
#include "maskattn/backend/precision.hpp"
#include "maskattn/core/shape.hpp"

namespace maskattn {

struct CudaOptions {
  Precision precision = Precision::fp32;
  cudaStream_t stream = cudaStreamLegacy;
};

namespace detail::gpu {

/// Without a destructor, so that a static tensor can still be freed after the thread's objects are gone.
struct ThreadState {
  CudaOptions options{};
  cudaError_t unreported = cudaSuccess;  ///< An error in a destructor, which cannot throw. The next `check` throws it.
};

inline ThreadState& thread_state() {
  thread_local ThreadState state;
  return state;
}

inline cudaStream_t stream() { return thread_state().options.stream; }
inline Precision precision() { return thread_state().options.precision; }

inline const char* advice(cudaError_t status) {
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      return ". There is no NVIDIA driver, or it is older than the toolkit that built this program";
    case cudaErrorNoDevice:
      return ". The driver sees no GPU; check CUDA_VISIBLE_DEVICES";
    case cudaErrorNoKernelImageForDevice:
      return ". Build again with this GPU in CMAKE_CUDA_ARCHITECTURES";
    case cudaErrorMemoryAllocation:
      return ". Try a smaller batch or model; in training, lower shard_tokens";
    default:
      return "";
  }
}

/// Throws unless a call succeeded. `doing` are the parts of a phrase such as "copying to the GPU".
template <class... Parts>
void check(cudaError_t status, const Parts&... doing) {
  if (status != cudaSuccess) {
    (void)cudaGetLastError();  // so that the caller's own checks do not meet it again
    fail("CUDA: ", cudaGetErrorString(status), " while ", doing..., advice(status));
  }
  if (const cudaError_t earlier = std::exchange(thread_state().unreported, cudaSuccess); earlier != cudaSuccess) {
    check(earlier, "releasing memory or a stream earlier");
  }
}

/// `check` for destructors.
inline void check_later(cudaError_t status) noexcept {
  if (status != cudaSuccess && status != cudaErrorCudartUnloading) thread_state().unreported = status;
}

/// The GPU that was current at the first use. It lasts as long as the process.
struct Device {
  int number = 0;
  std::string name;
  std::size_t shared_bytes = 0;  ///< The most that a block may have.
  bool reads_host_memory = false;
  cudaMemPool_t pool = nullptr;

  Device() {
    int count = 0;
    check(cudaGetDeviceCount(&count), "looking for a GPU");
    check(count > 0 ? cudaGetDevice(&number) : cudaErrorNoDevice, "looking for a GPU");
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, number), "asking about GPU ", number);
    name = properties.name;
    shared_bytes = properties.sharedMemPerBlockOptin;
    reads_host_memory = properties.pageableMemoryAccess != 0;
    require(properties.major >= 8, "CUDA: ", name, " has compute capability ", properties.major, '.', properties.minor,
            ", but 8.0 is needed");

    cudaMemPoolProps on_device{};
    on_device.allocType = cudaMemAllocationTypePinned;
    on_device.location.type = cudaMemLocationTypeDevice;
    on_device.location.id = number;
    check(cudaMemPoolCreate(&pool, &on_device), "creating a memory pool");
    std::uint64_t keep_all = std::numeric_limits<std::uint64_t>::max();
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all), "creating a memory pool");
  }
};

inline const Device& device() {
  static const Device& chosen = *new Device;
  int current = 0;
  check(cudaGetDevice(&current), "looking for a GPU");
  require(current == chosen.number, "CUDA: this thread's GPU is number ", current, ", but the process began on number ",
          chosen.number, ". Call cudaSetDevice in every thread, or choose with CUDA_VISIBLE_DEVICES");
  return chosen;
}

inline void synchronize() { check(cudaStreamSynchronize(stream()), "waiting for the GPU"); }

/// Makes `next` the thread's stream, after making it wait for all work queued so far. A thread's work thus stays in
/// order, and memory may be freed on whichever stream is current.
inline cudaError_t switch_stream(cudaStream_t next) noexcept {
  cudaStream_t last = std::exchange(thread_state().options.stream, next);
  if (last == next) return cudaSuccess;
  cudaEvent_t done = nullptr;
  cudaError_t status = cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
  if (status != cudaSuccess) return status;
  status = cudaEventRecord(done, last);
  if (status == cudaSuccess) status = cudaStreamWaitEvent(next, done, 0);
  check_later(cudaEventDestroy(done));
  return status;
}

/// A kernel is a struct of its arguments, with `operator()` as its body. These are its defaults.
struct Kernel {
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 0;  ///< How many must fit a multiprocessor's registers. 0 lets nvcc choose.
  static constexpr std::size_t shared_bytes = 0;
};

template <class K>
void launch(const char* name, Index blocks, const K& kernel) {
  static_assert(std::is_trivially_copyable_v<K>);
  if (blocks == 0) return;
  const Device& gpu = device();
  require(blocks <= std::numeric_limits<int>::max(), "CUDA: ", name, " would need ", blocks, " blocks of threads");
  std::size_t bytes = K::shared_bytes;
  require(bytes <= gpu.shared_bytes, "CUDA: ", name, " needs ", bytes, " bytes of shared memory, but ", gpu.name,
          " has ", gpu.shared_bytes, ". Use bf16, or fewer per_pair and per_block leaves in the mask");
  check(start_kernel(kernel, static_cast<int>(blocks), stream()), "starting ", name);
}

}  // namespace detail::gpu

/// Sets the calling thread's precision and stream for as long as it lives. The stream first waits for the work that
/// the thread queued before, and later work waits for the stream. The host waits for neither.
class CudaScope {
 public:
  /// What holds on this thread.
  static CudaOptions current() { return detail::gpu::thread_state().options; }

  explicit CudaScope(const CudaOptions& options) : outer_(detail::gpu::thread_state().options) {
    detail::require(options.precision != Precision::int8,
                    "CudaScope: int8 is for the CPU; a GPU takes fp32, tf32 or bf16");
    detail::gpu::device();
    if (const cudaError_t status = detail::gpu::switch_stream(options.stream); status != cudaSuccess) {
      detail::gpu::thread_state().options = outer_;
      detail::gpu::check(status, "changing streams");
    }
    detail::gpu::thread_state().options.precision = options.precision;
  }
  CudaScope(const CudaScope&) = delete;
  CudaScope& operator=(const CudaScope&) = delete;

  ~CudaScope() {
    detail::gpu::check_later(detail::gpu::switch_stream(outer_.stream));
    detail::gpu::thread_state().options.precision = outer_.precision;
  }

 private:
  CudaOptions outer_;
};

}  // namespace maskattn
