// Everything that is needed to build, train and decode a model on the CPU. It needs only Eigen and oneTBB.
#pragma once

#include "maskattn/autodiff/attention.hpp"
#include "maskattn/autodiff/check_gradients.hpp"
#include "maskattn/autodiff/reductions.hpp"
#include "maskattn/autodiff/reshape.hpp"
#include "maskattn/backend/cpu/cpu.hpp"
#include "maskattn/backend/cpu/eigen.hpp"
#include "maskattn/backend/cpu/reference.hpp"
#include "maskattn/decode/generate.hpp"
#include "maskattn/models/encoder.hpp"
#include "maskattn/models/presets.hpp"
#include "maskattn/models/seq2seq.hpp"
#include "maskattn/train/trainer.hpp"
