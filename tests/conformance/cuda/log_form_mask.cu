// Attention under a mask in log form on `Cuda<float>`.
#include <maskattn/cuda.hpp>

#include "conformance/scenarios/parts.hpp"

template void conformance::add_log_form_mask<maskattn::Cuda<float>>(Scenarios&);
