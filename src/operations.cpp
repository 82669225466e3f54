// A part of maskattn::compiled: attention, the other operations, and all of a sublayer but its mask.
#include "maskattn/layers.hpp"

MASKATTN_ATTENTION(template, Cpu<float>)
MASKATTN_SUBLAYER_PARTS(template, Cpu<float>)
