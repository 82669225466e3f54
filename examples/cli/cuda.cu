// --device cuda
#include <maskattn/program_cuda.hpp>

using namespace maskattn;

ProgramDevice gpu() { return cuda_device(SublayerRegistry<Cuda<float>>::standard()); }
