// The core, with text, trees, metrics, model folders, training runs and pictures. It needs the target `maskattn::io`.
#pragma once

#include "maskattn/inspect/inspect.hpp"
#include "maskattn/inspect/json.hpp"
#include "maskattn/inspect/page.hpp"
#include "maskattn/maskattn.hpp"
#include "maskattn/metrics/bleu.hpp"
#include "maskattn/metrics/brackets.hpp"
#include "maskattn/metrics/chrf.hpp"
#include "maskattn/metrics/rouge.hpp"
#include "maskattn/pipeline/experiment.hpp"
#include "maskattn/pipeline/run.hpp"
#include "maskattn/pipeline/translator.hpp"
