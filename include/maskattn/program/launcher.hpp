// The MPI job that a launcher may have started the program in.
#pragma once

#include <cstdlib>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "maskattn/distributed/ranks.hpp"

namespace maskattn::detail::cli {

/// The ranks that Open MPI's, MPICH's or Slurm's launcher says it has started. MPI is slow to start, so this is asked.
inline long launched_ranks() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* count = std::getenv(variable)) return std::strtol(count, nullptr, 10);
  }
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  return tasks != nullptr && std::getenv("PMIX_RANK") != nullptr ? std::strtol(tasks, nullptr, 10) : 1;
}

/// Null for a process that works alone. `connect` is empty in a program without MPI.
inline std::unique_ptr<Ranks> join_ranks(const std::function<std::unique_ptr<Ranks>(double)>& connect, double timeout) {
  if (launched_ranks() <= 1) return nullptr;
  if (connect) return connect(timeout);
  throw std::runtime_error(
      "this program was built without MPI, so it cannot be one of several ranks. Install MPI and build maskattn "
      "again; in a program of your own, give run_program an mpi");
}

}  // namespace maskattn::detail::cli
