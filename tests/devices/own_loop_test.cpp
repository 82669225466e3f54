// Checkpoints and DLPack on the emulated GPU.
#include <maskattn/cuda.hpp>
#if __has_include(<dlpack/dlpack.h>)
#include <maskattn/dlpack.hpp>
#endif

#include "support/files.hpp"
#include "support/numbers.hpp"
#include "support/resumable.hpp"

using namespace maskattn;

TEST_CASE("a loop on the GPU that is stopped and resumed ends with the same bits") {
  using B = Cuda<float>;
  const support::TempDir dir;
  support::run_with_stop<B, AdamW<B>>(AdamWOptions{}, 9, dir / "whole");
  support::run_with_stop<B, AdamW<B>>(AdamWOptions{}, 4, dir / "resumed");
  CHECK(support::read_file(dir / "resumed") == support::read_file(dir / "whole"));
}

TEST_CASE("the GPU's memory changes hands through DLPack once its work is done") {
#if defined(DLPACK_DLPACK_H_)
  using B = Cuda<float>;
  const auto idle = [] { return cudaStreamQuery(cudaStreamLegacy) == cudaSuccess; };
  const auto x = Tensor<B>::full({2, 3}, 2);
  REQUIRE_FALSE(idle());
  DLManagedTensor* managed = to_dlpack(x);
  CHECK(idle());
  CHECK(managed->dl_tensor.device.device_type == kDLCUDA);
  CHECK(managed->dl_tensor.data == x.view().data());
  from_dlpack<B>(managed) += 1;
  CHECK(idle());
  CHECK(sum(x).item() == 18);

  managed = to_dlpack(x);
  managed->dl_tensor.device.device_id = 1;
  CHECK_ERROR(from_dlpack<B>(managed), "is on CUDA device 1, but this backend computes on CUDA device 0");
  managed = to_dlpack(x);
  managed->dl_tensor.device.device_type = kDLCPU;
  CHECK_ERROR(from_dlpack<B>(managed), "is on the CPU");
#else
  std::cout << "SKIPPED: needs dlpack/dlpack.h\n";
#endif
}
