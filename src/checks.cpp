// A part of maskattn::compiled: what `check_gradients` and `check_mask` run on.
#include "maskattn/maskattn.hpp"

MASKATTN_CPU_KERNELS(template, double)
MASKATTN_ATTENTION(template, Cpu<double>)
MASKATTN_SUBLAYER_PARTS(template, Cpu<double>)
MASKATTN_ATTENTION(template, Reference)
MASKATTN_SUBLAYER_PARTS(template, Reference)
