// Everything that is needed to build, train and decode a model on the CPU. It needs only Eigen and oneTBB.
#pragma once

#include "maskattn/autodiff/check_gradients.hpp"
#include "maskattn/backend/cpu/reference.hpp"
#include "maskattn/compiled/models.hpp"
#include "maskattn/generic.hpp"
#include "maskattn/layers.hpp"
#include "maskattn/layers/check_mask.hpp"

MASKATTN_INSTANTIATE(MASKATTN_MODELS, Cpu<float>)
