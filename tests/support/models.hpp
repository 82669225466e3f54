// The small model and its corpus, with the CPU backend and the rest of the library.
#pragma once

#include <maskattn/maskattn.hpp>

#include "support/small_model.hpp"

// From models.cpp.
MASKATTN_INSTANTIATE(MASKATTN_LAYERS, Cpu<double>)
MASKATTN_INSTANTIATE(MASKATTN_SUBLAYERS, Cpu<double>)
MASKATTN_INSTANTIATE(MASKATTN_MODELS, Cpu<double>)
