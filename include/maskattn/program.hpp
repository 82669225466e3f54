// `run_program`, which is the `maskattn` program with your own sublayers. It needs the target `maskattn::program`.
#pragma once

#include <concepts>

#include "maskattn/program/entry.hpp"
#include "maskattn/translation.hpp"

namespace maskattn {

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
