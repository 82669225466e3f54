// Everything that is needed to build, train and decode a model on the CPU. It needs only Eigen and oneTBB.
#pragma once

#include "maskattn/autodiff/check_gradients.hpp"
#include "maskattn/backend/build_info.hpp"
#include "maskattn/backend/cpu/cpu.hpp"
#include "maskattn/backend/cpu/eigen.hpp"
#include "maskattn/backend/cpu/reference.hpp"
#include "maskattn/generic.hpp"
#include "maskattn/layers/check_mask.hpp"
