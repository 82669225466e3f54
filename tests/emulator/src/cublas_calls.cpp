// cuBLAS's matrix product as plain loops, behind the checks that its manual lists.
#include <cublas_v2.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <vector>

#include "gpu.hpp"
#include "maskattn/backend/cuda/intrinsics.hpp"

using namespace emulator::detail;

struct cublasContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
};

namespace {

/// To 11 bits, and away from zero on a tie, as PTX's cvt.rna.tf32 rounds.
float to_tf32(float x) {
  return std::isnan(x) ? x : std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + 0x1000) & ~0x1FFFU);
}

/// op(x), of `rows` by `columns`, for an x that is stored by columns.
struct Operand {
  const void* data;
  cudaDataType type;
  bool transposed;
  std::ptrdiff_t rows, columns, stride;

  std::ptrdiff_t offset(std::ptrdiff_t i, std::ptrdiff_t j) const {
    return transposed ? j + i * stride : i + j * stride;
  }
  std::size_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }
  std::size_t bytes() const { return rows * columns == 0 ? 0 : (offset(rows - 1, columns - 1) + 1) * element_bytes(); }

  void advance(long long elements) {
    data = static_cast<const std::byte*>(data) + elements * static_cast<long long>(element_bytes());
  }

  bool well_formed() const {
    return rows >= 0 && columns >= 0 && stride >= std::max<std::ptrdiff_t>(1, transposed ? columns : rows);
  }
  bool held() const {
    const bool aligned = reinterpret_cast<std::uintptr_t>(data) % element_bytes() == 0;
    return bytes() == 0 || (aligned && gpu().heap.held(data, bytes()));
  }
  bool usable() const { return bytes() == 0 || gpu().heap.usable(data, bytes()); }

  /// By columns, with no gaps.
  std::vector<float> read(bool tf32) const {
    std::vector<float> dense(rows * columns);
    for (std::ptrdiff_t j = 0; j < columns; ++j) {
      for (std::ptrdiff_t i = 0; i < rows; ++i) {
        const float x = type == CUDA_R_32F ? static_cast<const float*>(data)[offset(i, j)]
                                           : from_bf16(static_cast<const std::uint16_t*>(data)[offset(i, j)]);
        dense[i + j * rows] = tf32 ? to_tf32(x) : x;
      }
    }
    return dense;
  }
};

struct Product {
  Operand a, b, c;
  float alpha, beta;
  bool tf32;

  void operator()() const {
    if (!a.usable() || !b.usable() || !c.usable()) {
      return gpu().raise(cudaErrorIllegalAddress, "cuBLAS: another stream has freed or not yet allocated a matrix");
    }
    const std::vector<float> left = a.read(tf32), right = b.read(tf32);
    std::vector<float> sums(c.rows);
    for (std::ptrdiff_t j = 0; j < c.columns; ++j) {
      std::ranges::fill(sums, 0.0F);
      for (std::ptrdiff_t p = 0; p < b.rows; ++p) add_scaled(sums.data(), &left[p * a.rows], right[p + j * b.rows]);
      float* column = static_cast<float*>(const_cast<void*>(c.data)) + j * c.stride;
      for (std::ptrdiff_t i = 0; i < c.rows; ++i) column[i] = alpha * sums[i] + (beta == 0 ? 0 : beta * column[i]);
    }
  }

  /// It touches only the copies above, and checking it would take most of a sanitized test's time.
  __attribute__((no_sanitize("address", "undefined"))) void add_scaled(float* sums, const float* x, float scale) const {
    for (std::ptrdiff_t i = 0; i < c.rows; ++i) sums[i] += x[i] * scale;
  }
};

bool on_host(const void* scalar) { return scalar != nullptr && !gpu().heap.contains(scalar); }

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const std::scoped_lock lock(gpu().mutex);
  if (gpu().status() != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS:
      return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED:
      return "the library was not initialized";
    case CUBLAS_STATUS_ALLOC_FAILED:
      return "the resource allocation failed";
    case CUBLAS_STATUS_INVALID_VALUE:
      return "an unsupported value or parameter was passed to the function";
    case CUBLAS_STATUS_NOT_SUPPORTED:
      return "the requested functionality is not supported";
    default:
      return "the function failed to launch on the GPU";
  }
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c,
                                    c_type, ldc, 0, 1, compute_type, algorithm);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                                          long long stride_a, const void* b, cudaDataType b_type, int ldb,
                                          long long stride_b, const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long stride_c, int count, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t) {
  const std::scoped_lock lock(gpu().mutex);
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!on_host(alpha) || !on_host(beta)) return CUBLAS_STATUS_INVALID_VALUE;
  Product product{.a = {a, a_type, op_a != CUBLAS_OP_N, m, k, lda},
                  .b = {b, b_type, op_b != CUBLAS_OP_N, k, n, ldb},
                  .c = {c, c_type, false, m, n, ldc},
                  .alpha = *static_cast<const float*>(alpha),
                  .beta = *static_cast<const float*>(beta),
                  .tf32 = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32};
  const std::initializer_list<const Operand*> all{&product.a, &product.b, &product.c};
  if (count < 0 || !std::ranges::all_of(all, &Operand::well_formed)) return CUBLAS_STATUS_INVALID_VALUE;
  if (a_type != b_type || c_type != CUDA_R_32F || (product.tf32 && a_type != CUDA_R_32F)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (m == 0 || n == 0 || count == 0) return CUBLAS_STATUS_SUCCESS;
  // The manual leaves results that overlap undefined. Here they are refused, and so are those that interleave.
  if (count > 1 && std::abs(stride_c) <= product.c.offset(m - 1, n - 1)) return CUBLAS_STATUS_INVALID_VALUE;

  std::vector<Product> batch;
  for (int i = 0; i < count; ++i) {
    if (i > 0) {
      product.a.advance(stride_a);
      product.b.advance(stride_b);
      product.c.advance(stride_c);
    }
    if (!std::ranges::all_of(all, &Operand::held)) return CUBLAS_STATUS_INVALID_VALUE;
    batch.push_back(product);
  }
  const auto run = [batch] {
    for (const Product& each : batch) each();
  };

  ++gpu().counters.products;
  const bool queued = gpu().status() == cudaSuccess && gpu().submit(handle->stream, run) == cudaSuccess;
  return queued ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
