// The core, with text, trees, metrics, model folders, training runs and pictures. It needs the target `maskattn::io`.
#pragma once

#include "maskattn/inspect/inspect.hpp"
#include "maskattn/inspect/json.hpp"
#include "maskattn/inspect/page.hpp"
#include "maskattn/io/translator.hpp"
#include "maskattn/maskattn.hpp"
#include "maskattn/text/bleu.hpp"
#include "maskattn/text/brackets.hpp"
#include "maskattn/text/chrf.hpp"
#include "maskattn/text/rouge.hpp"
#include "maskattn/train/experiment.hpp"
#include "maskattn/train/run.hpp"
