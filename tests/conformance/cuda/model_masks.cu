// One part of the scenarios on `Cuda<float>`.
#include <maskattn/cuda.hpp>

#include "conformance/scenarios/parts.hpp"

template void conformance::add_model_masks<maskattn::Cuda<float>>(Scenarios&);
