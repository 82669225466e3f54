// A part of maskattn::compiled: the other standard sublayers.
#include "maskattn/layers.hpp"

MASKATTN_SUBLAYERS(template, Cpu<float>)
