// Everything that is needed to build, train and decode a model on the CPU. It needs only Eigen and oneTBB.
#pragma once

#include "maskattn/autodiff/check_gradients.hpp"
#include "maskattn/backend/cpu/reference.hpp"
#include "maskattn/compiled/models.hpp"
#include "maskattn/generic.hpp"
#include "maskattn/layers.hpp"
#include "maskattn/layers/check_mask.hpp"

MASKATTN_INSTANTIATE(MASKATTN_MODELS, Cpu<float>)

// For the checks of gradients and masks.
MASKATTN_INSTANTIATE(MASKATTN_CPU_KERNELS, double)
MASKATTN_INSTANTIATE(MASKATTN_ATTENTION, Cpu<double>)
MASKATTN_INSTANTIATE(MASKATTN_SUBLAYER_PARTS, Cpu<double>)
MASKATTN_INSTANTIATE(MASKATTN_ATTENTION, Reference)
MASKATTN_INSTANTIATE(MASKATTN_SUBLAYER_PARTS, Reference)
