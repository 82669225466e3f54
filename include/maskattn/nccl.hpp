// `NcclRanks`, for training on several GPUs, for .cu files. It needs the target `maskattn::nccl`.
#pragma once

#include "maskattn/backend/cuda/nccl.hpp"
