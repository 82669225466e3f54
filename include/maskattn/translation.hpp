// The core, with text, trees, metrics, model folders and whole training runs. It needs the target `maskattn::io`.
#pragma once

#include "maskattn/io/translator.hpp"
#include "maskattn/maskattn.hpp"
#include "maskattn/text/bleu.hpp"
#include "maskattn/text/brackets.hpp"
#include "maskattn/text/chrf.hpp"
#include "maskattn/text/rouge.hpp"
#include "maskattn/train/run.hpp"
