// cuBLAS's GEMM, for row-major matrices.
#pragma once

#include <cublas_v2.h>

#include <limits>

#include "maskattn/backend/batches.hpp"
#include "maskattn/backend/cuda/runtime.hpp"

namespace maskattn::detail::gpu {

/// An operand of the GEMM: row-major, or column-major if `transposed`.
struct Factor {
  const void* data = nullptr;
  Index stride = 0;
  bool transposed = false;
  Index step = 0;  ///< To the next matrix of a batch.
};

/// The calling thread's handle.
class Blas {
 public:
  static Blas& local() {
    thread_local Blas blas;
    return blas;
  }

  /// c = a b, or c += a b, for `count` matrices. No size is zero, and the factors are in bf16 if the precision is.
  void multiply(const MatrixRun<float>& out, const Factor& a, const Factor& b, Index depth, Write write, Index count) {
    if (stream_ != stream()) verify(cublasSetStream(handle_, stream()), "choosing a stream");
    stream_ = stream();
    const cudaDataType type = precision() == Precision::bf16 ? CUDA_R_16BF : CUDA_R_32F;
    const cublasComputeType_t compute =
        precision() == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const auto operation = [](const Factor& x) { return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    const float alpha = 1;
    const float beta = write == Write::add ? 1 : 0;
    // cuBLAS is column-major, and so sees each matrix as its transpose: c' = b' a'.
    const MatrixView<float>& c = out.first;
    const int m = narrow(c.cols);
    const int n = narrow(c.rows);
    const int k = narrow(depth);
    const int left_stride = narrow(a.stride);
    const int right_stride = narrow(b.stride);
    const int out_stride = narrow(c.rows > 1 ? c.row_stride : c.cols);
    if (count == 1) {
      verify(cublasGemmEx(handle_, operation(b), operation(a), m, n, k, &alpha, b.data, type, right_stride, a.data,
                          type, left_stride, &beta, c.data, CUDA_R_32F, out_stride, compute, CUBLAS_GEMM_DEFAULT),
             "multiplying matrices");
    } else {
      verify(cublasGemmStridedBatchedEx(handle_, operation(b), operation(a), m, n, k, &alpha, b.data, type,
                                        right_stride, b.step, a.data, type, left_stride, a.step, &beta, c.data,
                                        CUDA_R_32F, out_stride, out.step, narrow(count), compute, CUBLAS_GEMM_DEFAULT),
             "multiplying batches of matrices");
    }
  }

  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

 private:
  Blas() {
    device();
    verify(cublasCreate(&handle_), "starting");
  }
  ~Blas() { check_later(cublasDestroy(handle_) == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown); }

  static void verify(cublasStatus_t status, const char* doing) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    fail("cuBLAS: ", cublasGetStatusString(status), " while ", doing,
         status == CUBLAS_STATUS_ALLOC_FAILED ? advice(cudaErrorMemoryAllocation) : "");
  }

  static int narrow(Index size) {
    require(size <= std::numeric_limits<int>::max(), "cuBLAS: a size or stride of ", size, " is too large");
    return static_cast<int>(size);
  }

  cublasHandle_t handle_ = nullptr;
  cudaStream_t stream_ = nullptr;
};

}  // namespace maskattn::detail::gpu
