// A model of your own, on the CPU: attention, the operations, layers, `Encoder` and the optimisers. It has no text,
// no search and no files, and needs only Eigen and oneTBB.
#pragma once

#include "maskattn/attention.hpp"
#include "maskattn/autodiff/custom.hpp"
#include "maskattn/compiled/layers.hpp"
#include "maskattn/core/reservation.hpp"
#include "maskattn/layers/conv1d.hpp"
#include "maskattn/layers/windowed.hpp"
#include "maskattn/ops/losses.hpp"
#include "maskattn/train/batches.hpp"
#include "maskattn/train/schedule.hpp"
#include "maskattn/train/sharded_step.hpp"

MASKATTN_INSTANTIATE(MASKATTN_SUBLAYER_PARTS, Cpu<float>)
MASKATTN_INSTANTIATE(MASKATTN_LAYERS, Cpu<float>)
MASKATTN_INSTANTIATE(MASKATTN_SUBLAYERS, Cpu<float>)
