// The way into the program, with the devices that it may use.
#pragma once

#include <functional>
#include <memory>

#include "maskattn/backend/build_info.hpp"
#include "maskattn/core/compiled.hpp"
#include "maskattn/pipeline/device.hpp"

namespace maskattn {

struct ProgramOptions {
  ProgramDevice cuda{};  ///< For `--device cuda`, from `cuda_device` in a .cu file.

  /// For `mpirun ... train`, as in `[](double timeout) { return std::make_unique<MpiRanks>(MpiOptions{timeout}); }`.
  std::function<std::unique_ptr<Ranks>(double timeout)> mpi{};
};

namespace detail::cli {

MASKATTN_API int run_command_line(int argc, const char* const* argv, BuildInfo build, const ProgramDevice& cpu,
                                  const ProgramOptions& options);

}  // namespace detail::cli
}  // namespace maskattn

#if MASKATTN_DEFINES
#include "maskattn/program/entry_impl.hpp"
#endif
