// The layers and models in double precision, compiled once for all tests.
#include "support/models.hpp"

#if defined(MASKATTN_COMPILED)
MASKATTN_LAYERS(template, Cpu<double>)
MASKATTN_SUBLAYERS(template, Cpu<double>)
MASKATTN_MODELS(template, Cpu<double>)
#endif
