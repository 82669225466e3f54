// Every GPU intrinsic and PTX instruction that the kernels use. They are plain C++ otherwise, so the tests can run them
// on a CPU by replacing this one header.
#pragma once

#if !defined(__CUDACC__)
#error "the CUDA backend must be compiled as CUDA: name the file .cu, and link maskattn::cuda"
#elif !defined(__CUDACC_RELAXED_CONSTEXPR__)
#error "the CUDA backend needs nvcc's --expt-relaxed-constexpr, which the target maskattn::cuda sets"
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "the CUDA backend needs compute capability 8.0 or later: set CMAKE_CUDA_ARCHITECTURES, to 80 or native, say"
#endif

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

#define MASKATTN_DEVICE __device__ __forceinline__

namespace maskattn::detail::gpu {

// Grids and blocks have one dimension.
MASKATTN_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
MASKATTN_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }

/// The block's `Kernel::shared_bytes`, aligned to 16.
MASKATTN_DEVICE std::byte* shared_memory() {
  extern __shared__ __align__(16) std::byte memory[];
  return memory;
}

/// Every thread of the block must reach the same call.
MASKATTN_DEVICE void sync_block() { __syncthreads(); }

// Every thread of the warp must reach the same call of these. They do not order accesses to memory.

template <class T>
MASKATTN_DEVICE T shuffle(T value, int from_lane) {
  return __shfl_sync(~0U, value, from_lane);
}
MASKATTN_DEVICE std::uint32_t ballot(bool vote) { return __ballot_sync(~0U, vote); }

/// Loads four 8 x 8 matrices of 16-bit numbers from shared memory. Lane 8 m + r points at row r of matrix m. Lane l
/// gets columns 2 (l % 4) and the next of row l / 4 of each matrix, or of its transpose.
template <bool Transposed>
MASKATTN_DEVICE void load_matrices(std::uint32_t (&to)[4], const void* row) {
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(row));
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  }
}

/// c += a b on a tensor core, for a 16 x 16 a and a 16 x 8 b in bf16, each spread over the warp as PTX's m16n8k16 says.
MASKATTN_DEVICE void multiply_matrices(float (&c)[4], const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// Begins to copy 16 aligned bytes from global to shared memory, or zeros unless `present`. `from` is valid either way.
MASKATTN_DEVICE void copy_async(void* to, const void* from, bool present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(static_cast<std::uint32_t>(__cvta_generic_to_shared(to))), "l"(__cvta_generic_to_global(from)),
                 "r"(present ? 16 : 0)
               : "memory");
}

/// Waits for this thread's copies. Other threads see them after a barrier.
MASKATTN_DEVICE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

MASKATTN_DEVICE void atomic_add(unsigned long long* to, unsigned long long x) { atomicAdd(to, x); }
MASKATTN_DEVICE void atomic_add(float* to, float x) { atomicAdd(to, x); }

/// Rounds two numbers to the nearest bf16.
MASKATTN_DEVICE std::uint32_t pack_bf16(float low, float high) {
  std::uint32_t both;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
  return both;
}

// Rounded to the nearest, whatever the flags: never fused into a later sum, and never approximated.

MASKATTN_DEVICE float rounded_product(float a, float b) { return __fmul_rn(a, b); }
MASKATTN_DEVICE float rounded_quotient(float a, float b) { return __fdiv_rn(a, b); }

// One instruction each, right to about two units in the last place. They flush denormals.

MASKATTN_DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
MASKATTN_DEVICE float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// The number of the lowest bit that is set. One must be.
MASKATTN_DEVICE int lowest_bit(std::uint32_t bits) { return __ffs(static_cast<int>(bits)) - 1; }

/// The size is a parameter so that it shows in the kernel's name, for profilers and the report of resources.
template <class Kernel, std::size_t SharedBytes>
__global__ void __launch_bounds__(Kernel::threads, Kernel::resident_blocks)
    run_kernel(const __grid_constant__ Kernel kernel) {
  kernel();
}

/// Queues `kernel()` for every one of `Kernel::threads` threads in each block.
template <class Kernel>
cudaError_t start_kernel(const Kernel& kernel, int blocks, cudaStream_t stream) {
  constexpr std::size_t bytes = Kernel::shared_bytes;
  const auto* entry = reinterpret_cast<const void*>(&run_kernel<Kernel, bytes>);
  if constexpr (bytes > 48 * 1024) {
    const cudaError_t allowed = cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    if (allowed != cudaSuccess) return allowed;
  }
  void* arguments[] = {const_cast<Kernel*>(&kernel)};
  return cudaLaunchKernel(entry, dim3(blocks), dim3(Kernel::threads), arguments, bytes, stream);
}

}  // namespace maskattn::detail::gpu
