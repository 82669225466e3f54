// A part of maskattn::compiled: the CPU's kernels.
#include "maskattn/backend/cpu/parallel_impl.hpp"
#include "maskattn/compiled/cpu_kernels.hpp"

MASKATTN_CPU_KERNELS(template, float)
