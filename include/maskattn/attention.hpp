// Attention alone, on the CPU: tensors, gradients, masks and the fused call. It needs only Eigen and oneTBB.
#pragma once

#include "maskattn/attention/forget.hpp"
#include "maskattn/attention/mask_tables.hpp"
#include "maskattn/autodiff/print.hpp"
#include "maskattn/autodiff/spans.hpp"
#include "maskattn/backend/build_info.hpp"
#include "maskattn/backend/cpu/eigen.hpp"
#include "maskattn/compiled/attention.hpp"
#include "maskattn/compiled/cpu_kernels.hpp"
#include "maskattn/mask/data.hpp"
#include "maskattn/mask/grid.hpp"
#include "maskattn/mask/soft.hpp"
#include "maskattn/ops/rotary.hpp"
#include "maskattn/ops/softmax.hpp"

MASKATTN_INSTANTIATE(MASKATTN_CPU_KERNELS, float)
MASKATTN_INSTANTIATE(MASKATTN_ATTENTION, Cpu<float>)
