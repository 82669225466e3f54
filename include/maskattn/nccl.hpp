// `NcclRanks`, for training on several GPUs, for .cu files. It needs the target `maskattn::nccl`.
#pragma once

#include "maskattn/distributed/nccl.hpp"
