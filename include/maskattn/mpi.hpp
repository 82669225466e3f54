// `MpiRanks`, for training in several processes. It needs the target `maskattn::mpi`.
#pragma once

#include "maskattn/train/mpi.hpp"
