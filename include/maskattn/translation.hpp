// The core, with text, trees, metrics, model folders, training runs and pictures. It needs the target `maskattn::io`.
#pragma once

#include "maskattn/compiled/pipeline.hpp"
#include "maskattn/inspect/inspect.hpp"
#include "maskattn/inspect/json.hpp"
#include "maskattn/inspect/page.hpp"
#include "maskattn/maskattn.hpp"
#include "maskattn/metrics/bleu.hpp"
#include "maskattn/metrics/brackets.hpp"
#include "maskattn/metrics/chrf.hpp"
#include "maskattn/metrics/rouge.hpp"
#include "maskattn/model.hpp"
#include "maskattn/pipeline/pretrained_encoder.hpp"
#include "maskattn/pipeline/training_log.hpp"
#include "maskattn/pipeline/typed_runs.hpp"
#include "maskattn/tokenizers/subword_dropout.hpp"

MASKATTN_INSTANTIATE(MASKATTN_PIPELINE, Cpu<float>)
