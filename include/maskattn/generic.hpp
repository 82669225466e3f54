// All of the core that names no backend. Include `maskattn.hpp` or `cuda.hpp`, each of which adds one to this.
#pragma once

#include "maskattn/autodiff/attention.hpp"
#include "maskattn/autodiff/reductions.hpp"
#include "maskattn/autodiff/reshape.hpp"
#include "maskattn/core/reservation.hpp"
#include "maskattn/decode/generate.hpp"
#include "maskattn/layers/offset_masks.hpp"
#include "maskattn/layers/tree.hpp"
#include "maskattn/mask/data.hpp"
#include "maskattn/mask/soft.hpp"
#include "maskattn/models/encoder.hpp"
#include "maskattn/models/presets.hpp"
#include "maskattn/models/seq2seq.hpp"
#include "maskattn/train/trainer.hpp"
