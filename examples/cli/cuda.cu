// --device cuda
#include <maskattn/cuda.hpp>

#include "engine.hpp"

namespace cli {

using namespace maskattn;

namespace {

/// The scope comes first, so that it outlives the model.
struct CudaEngine : CudaScope, EngineOn<Cuda<float>> {
  explicit CudaEngine(Precision precision)
      : CudaScope({.precision = precision}), EngineOn(SublayerRegistry<Cuda<float>>::standard()) {}
};

Precision precision_named(const std::string& name) {
  if (name == "bf16") return Precision::bf16;
  return name == "tf32" ? Precision::tf32 : Precision::fp32;
}

}  // namespace

std::unique_ptr<Engine> cuda_engine(const std::string& precision) {
  const std::string gpu = Cuda<float>::device();
  std::cerr << "computing on " << gpu << " in " << precision << '\n';
  return std::make_unique<CudaEngine>(precision_named(precision));
}

}  // namespace cli
