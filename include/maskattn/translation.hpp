// The core, with text, BLEU, model folders and whole training runs. It needs the target `maskattn::io`.
#pragma once

#include "maskattn/io/translator.hpp"
#include "maskattn/maskattn.hpp"
#include "maskattn/text/bleu.hpp"
#include "maskattn/train/run.hpp"
