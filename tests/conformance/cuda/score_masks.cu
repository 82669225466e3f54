// Attention under masks that read the score on `Cuda<float>`.
#include <maskattn/cuda.hpp>

#include "conformance/scenarios/parts.hpp"

template void conformance::add_score_masks<maskattn::Cuda<float>>(Scenarios&);
