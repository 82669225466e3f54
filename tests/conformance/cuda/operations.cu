// Statements, products and operations on rows on `Cuda<float>`.
#include <maskattn/cuda.hpp>

#include "conformance/scenarios/parts.hpp"

template void conformance::add_operations<maskattn::Cuda<float>>(Scenarios&);
