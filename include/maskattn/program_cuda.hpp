// `cuda_device`, for `run_program` and `load_model`, in a .cu file. It needs the targets `maskattn::io` and
// `maskattn::cuda`.
#pragma once

#include <memory>

#include "maskattn/cuda.hpp"
#include "maskattn/pipeline/make_device.hpp"
#if defined(MASKATTN_HAS_NCCL)
#include "maskattn/nccl.hpp"
#endif

namespace maskattn {

/// No GPU is looked for until a model is asked for.
template <class S>
ProgramDevice cuda_device(const SublayerRegistry<Cuda<S>>& sublayers) {
  ProgramDevice device = detail::device_with(sublayers);
  device.open = [](Precision precision, Ranks* hosts) {
    ProgramDevice::Opened opened;
    if (hosts != nullptr) {
#if defined(MASKATTN_HAS_NCCL)
      choose_gpu(hosts->place());  // before the GPU's first use
      opened.ranks = std::make_shared<NcclRanks>(*hosts);
#else
      detail::fail(
          "this program was built without NCCL, so it trains on one GPU. Install NCCL, and link maskattn::nccl");
#endif
    }
    opened.hardware = detail::concat("computing on ", Cuda<S>::device(), " in ", detail::name_of(precision));
    return opened;
  };
  return device;
}

}  // namespace maskattn
