// A part of maskattn::compiled: the layers, the encoder and the optimisers.
#include "maskattn/layers.hpp"

MASKATTN_LAYERS(template, Cpu<float>)
