// A part of maskattn::compiled: the models on tokens.
#include "maskattn/maskattn.hpp"

MASKATTN_MODELS(template, Cpu<float>)
