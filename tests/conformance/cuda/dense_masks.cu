// Attention under dense masks on `Cuda<float>`.
#include <maskattn/cuda.hpp>

#include "conformance/scenarios/parts.hpp"

template void conformance::add_dense_masks<maskattn::Cuda<float>>(Scenarios&);
