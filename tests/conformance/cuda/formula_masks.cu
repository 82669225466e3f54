// Attention under composed masks on `Cuda<float>`.
#include <maskattn/cuda.hpp>

#include "conformance/scenarios/parts.hpp"

template void conformance::add_formula_masks<maskattn::Cuda<float>>(Scenarios&);
