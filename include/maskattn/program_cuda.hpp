// `--device cuda` for `run_program`, for a .cu file. It needs the targets `maskattn::program` and `maskattn::cuda`.
#pragma once

#include <memory>

#include "maskattn/cuda.hpp"
#include "maskattn/program/engine.hpp"

#if defined(MASKATTN_HAS_NCCL)
#include "maskattn/nccl.hpp"
#endif

namespace maskattn {
namespace detail::cli {

/// This rank's GPU, connected to the others'.
struct GpuRanks {
  std::unique_ptr<Ranks> gpus;

  explicit GpuRanks(Ranks* hosts) {
    if (hosts == nullptr) return;
#if defined(MASKATTN_HAS_NCCL)
    choose_gpu(hosts->place());
    gpus = std::make_unique<NcclRanks>(*hosts);
#else
    fail("this program was built without NCCL, so it trains on one GPU. Install NCCL, and link maskattn::nccl");
#endif
  }
};

/// The GPU is chosen before its first use, and the scope outlives the model.
template <Backend B>
struct CudaEngine : GpuRanks, CudaScope, EngineOn<B> {
  CudaEngine(const SublayerRegistry<B>& sublayers, Precision precision, Ranks* ranks)
      : GpuRanks(ranks), CudaScope({.precision = precision}), EngineOn<B>(sublayers, gpus.get()) {
    print_note(concat("computing on ", B::device(), " in ", name_of(precision)));
  }
};

}  // namespace detail::cli

/// For `ProgramOptions::cuda`. No GPU is looked for until `--device cuda` asks for one.
template <class S>
ProgramDevice cuda_device(const SublayerRegistry<Cuda<S>>& sublayers) {
  return detail::Access::make<ProgramDevice>(detail::cli::device_of<detail::cli::CudaEngine<Cuda<S>>>(sublayers));
}

}  // namespace maskattn
