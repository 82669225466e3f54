// The double of cuBLAS: its layout, its rounding, and the arguments that it refuses.
#include <cublas_v2.h>

#include "toys.hpp"

namespace toys {
namespace {

using Floats = std::vector<float>;

/// A valid call, which each test changes in one respect. By rows, a is (1 3 5, 2 4 6) and b is (1 0, 0 1, 1 2).
struct Gemm {
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  int m = 2, n = 2, k = 3, lda = 2, ldb = 3, ldc = 2;
  float alpha = 1, beta = 0;
  cudaDataType a_type = CUDA_R_32F, b_type = CUDA_R_32F, c_type = CUDA_R_32F;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  Memory<void> a = uploaded(Floats{1, 2, 3, 4, 5, 6});
  Memory<void> b = uploaded(Floats{1, 0, 1, 0, 1, 2});
  Memory<float> c = allocate<float>(4);

  cublasStatus_t status() const {
    cublasHandle_t handle = nullptr;
    REQUIRE(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
    const cublasStatus_t result = cublasGemmEx(handle, op_a, op_b, m, n, k, &alpha, a.get(), a_type, lda, b.get(),
                                               b_type, ldb, &beta, c.get(), c_type, ldc, compute, CUBLAS_GEMM_DEFAULT);
    cublasDestroy(handle);
    return result;
  }

  Floats result() const {
    REQUIRE(status() == CUBLAS_STATUS_SUCCESS);
    return downloaded(c, 4);
  }
};

TEST_CASE("cuBLAS reads by columns, and leaves c unread when beta is zero") {
  CHECK(Gemm{}.result() == Floats{6, 8, 13, 16});
  CHECK(Gemm{.op_a = CUBLAS_OP_T, .lda = 3}.result() == Floats{4, 10, 8, 17});
  CHECK(Gemm{.op_b = CUBLAS_OP_T, .ldb = 2}.result() == Floats{9, 12, 10, 12});
  CHECK(Gemm{.k = 2, .lda = 4}.result() == Floats{1, 2, 5, 6});
  CHECK(Gemm{.m = 1, .c = uploaded(Floats(4, 9))}.result() == Floats{6, 9, 13, 9});
  CHECK(Gemm{.k = 0}.result() == Floats(4, 0));
}

TEST_CASE("cuBLAS reads alpha and beta when it is called") {
  Gemm gemm{.alpha = 2, .beta = 3, .c = uploaded(Floats(4, 1))};
  REQUIRE(gemm.status() == CUBLAS_STATUS_SUCCESS);
  gemm.alpha = gemm.beta = 0;
  CHECK(downloaded(gemm.c, 4) == Floats{15, 19, 29, 35});
}

TEST_CASE("cuBLAS takes bf16, and rounds to tf32 when allowed") {
  const Memory<void> halves = uploaded(std::vector{pack_bf16(1, 2), pack_bf16(3, 4), pack_bf16(5, 6)});
  CHECK(Gemm{.a_type = CUDA_R_16BF, .b_type = CUDA_R_16BF, .a = halves, .b = halves}.result() ==
        Floats{22, 28, 49, 64});

  const Memory<void> fine = uploaded(Floats{1 + 0x1p-12F, 1 + 0x3p-12F});
  CHECK(Gemm{.k = 1, .a = fine}.result() == Floats{1 + 0x1p-12F, 1 + 0x3p-12F, 0, 0});
  CHECK(Gemm{.k = 1, .compute = CUBLAS_COMPUTE_32F_FAST_TF32, .a = fine}.result() == Floats{1, 1 + 0x1p-10F, 0, 0});
}

TEST_CASE("cuBLAS steps through a batch, and refuses one that overlaps its results or leaves its memory") {
  const Gemm gemm{.m = 1, .n = 1, .k = 2, .lda = 1, .ldb = 2, .ldc = 1, .c = uploaded(Floats(4, 9))};
  const auto status = [&](long long stride_a, long long stride_b, long long stride_c, int count) {
    cublasHandle_t handle = nullptr;
    REQUIRE(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
    const cublasStatus_t result = cublasGemmStridedBatchedEx(
        handle, gemm.op_a, gemm.op_b, gemm.m, gemm.n, gemm.k, &gemm.alpha, gemm.a.get(), gemm.a_type, gemm.lda,
        stride_a, gemm.b.get(), gemm.b_type, gemm.ldb, stride_b, &gemm.beta, gemm.c.get(), gemm.c_type, gemm.ldc,
        stride_c, count, gemm.compute, CUBLAS_GEMM_DEFAULT);
    cublasDestroy(handle);
    return result;
  };
  REQUIRE(status(2, 2, 1, 3) == CUBLAS_STATUS_SUCCESS);
  CHECK(downloaded(gemm.c, 4) == Floats{1, 3, 17, 9});
  REQUIRE(status(4, 0, 3, 2) == CUBLAS_STATUS_SUCCESS);
  CHECK(downloaded(gemm.c, 4) == Floats{1, 3, 17, 5});
  CHECK(status(2, 2, 0, 2) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(status(2, 2, 1, 4) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(status(2, 2, 1, -1) == CUBLAS_STATUS_INVALID_VALUE);
}

TEST_CASE("cuBLAS refuses bad sizes, strides and types") {
  for (const Gemm& bad : {Gemm{.m = -1}, Gemm{.n = -1}, Gemm{.k = -1}, Gemm{.lda = 1}, Gemm{.ldb = 2}, Gemm{.ldc = 1},
                          Gemm{.op_a = CUBLAS_OP_T}, Gemm{.op_b = CUBLAS_OP_T, .ldb = 1}, Gemm{.k = 0, .ldb = 0}}) {
    CHECK(bad.status() == CUBLAS_STATUS_INVALID_VALUE);
  }
  for (const Gemm& bad :
       {Gemm{.a_type = CUDA_R_16BF}, Gemm{.c_type = CUDA_R_16BF},
        Gemm{.a_type = CUDA_R_16BF, .b_type = CUDA_R_16BF, .compute = CUBLAS_COMPUTE_32F_FAST_TF32}}) {
    CHECK(bad.status() == CUBLAS_STATUS_NOT_SUPPORTED);
  }
}

TEST_CASE("cuBLAS refuses matrices that are not wholly in live device memory") {
  CHECK(Gemm{.lda = 3}.status() == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(Gemm{.c = allocate<float>(3)}.status() == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(Gemm{.a = std::make_shared<float[]>(6)}.status() == CUBLAS_STATUS_INVALID_VALUE);
  float* freed = allocate<float>(6).get();
  CHECK(Gemm{.b = Memory<void>(Memory<void>(), freed)}.status() == CUBLAS_STATUS_INVALID_VALUE);
}

}  // namespace
}  // namespace toys
