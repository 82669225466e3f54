// Everything that is needed to build, train and decode a model on a GPU, for .cu files. It needs `maskattn::cuda`.
#pragma once

#include "maskattn/backend/cuda/cuda.hpp"
#include "maskattn/generic.hpp"
