// The whole program as one call, with sublayers of the caller's choice.
#pragma once

#include <concepts>
#include <functional>
#include <memory>

#include "maskattn/backend/build_info.hpp"
#include "maskattn/core/compiled.hpp"
#include "maskattn/pipeline/make_device.hpp"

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

/// Runs the `maskattn` program on the arguments of `main`. `--stack` and saved models may name any of `sublayers`.
/// Errors go to stderr, and the result is the exit status: 0 done, 1 failed, 2 wrong usage, and 128 plus its
/// number if a signal stopped a run.
///
///     auto sublayers = SublayerRegistry<>::standard();
///     sublayers.add<MaskAttention<Decay>>();
///     return run_program(argc, argv, sublayers);
template <std::same_as<float> S>
int run_program(int argc, const char* const* argv, const SublayerRegistry<Cpu<S>>& sublayers,
                const ProgramOptions& options = {}) {
  return detail::cli::run_command_line(argc, argv, build_info(), cpu_device(sublayers), options);
}

}  // namespace maskattn

#if MASKATTN_DEFINES
#include "maskattn/program/entry_impl.hpp"
#endif
