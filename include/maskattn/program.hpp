// `run_program`, which is the `maskattn` program with your own sublayers. It needs the target `maskattn::program`.
#pragma once

#include "maskattn/program/entry.hpp"
#include "maskattn/translation.hpp"
