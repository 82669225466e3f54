// Training, search, and attention under the model's masks, on `Cuda<float>`.
#include <maskattn/cuda.hpp>

#include "conformance/scenarios/parts.hpp"

template void conformance::add_models<maskattn::Cuda<float>>(Scenarios&);
