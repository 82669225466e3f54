// `--device cuda` for `run_program`, for a .cu file. It needs the targets `maskattn::program` and `maskattn::cuda`.
#pragma once

#include <iostream>

#include "maskattn/cuda.hpp"
#include "maskattn/program/engine.hpp"

namespace maskattn {
namespace detail::cli {

/// The scope comes first, so that it outlives the model.
template <Backend B>
struct CudaEngine : CudaScope, EngineOn<B> {
  CudaEngine(const SublayerRegistry<B>& sublayers, Precision precision)
      : CudaScope({.precision = precision}), EngineOn<B>(sublayers) {
    std::cerr << "computing on " << B::device() << " in " << name_of(precision) << '\n';
  }
};

}  // namespace detail::cli

/// For `ProgramOptions::cuda`. No GPU is looked for until `--device cuda` asks for one.
template <class S>
ProgramDevice cuda_device(const SublayerRegistry<Cuda<S>>& sublayers) {
  return detail::Access::make<ProgramDevice>(detail::cli::device_of<detail::cli::CudaEngine<Cuda<S>>>(sublayers));
}

}  // namespace maskattn
