// `MpiRanks`, for training in several processes. It needs the target `maskattn::mpi`.
#pragma once

#include "maskattn/distributed/mpi.hpp"
