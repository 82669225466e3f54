// The whole program as one call, with sublayers of the caller's choice.
#pragma once

#include <concepts>
#include <exception>
#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "maskattn/backend/build_info.hpp"
#include "maskattn/program/command_line.hpp"

namespace maskattn {

struct ProgramOptions {
  ProgramDevice cuda{};  ///< For `--device cuda`, from `cuda_device` in a .cu file.
  /// For `mpirun ... train`, as in `[](double timeout) { return std::make_unique<MpiRanks>(MpiOptions{timeout}); }`.
  std::function<std::unique_ptr<Ranks>(double timeout)> mpi{};
};

namespace detail::cli {

template <Backend B>
struct CpuEngine : B::Scope, EngineOn<B> {
  CpuEngine(const SublayerRegistry<B>& sublayers, Precision precision, Ranks* ranks)
      : B::Scope({.precision = precision}), EngineOn<B>(sublayers, ranks) {
    if (B::Scope::supports(precision) || place_of(ranks).rank > 0) return;
    print_note(concat("computing in fp32, as this program is built without instructions for ", name_of(precision),
                      precision == Precision::bf16 ? " (AVX-512 BF16)" : " (AVX2, or Arm's dot product)"));
  }
};

inline int run(int argc, const char* const* argv, BuildInfo build, Machine machine, Job job) {
  const std::string name = std::filesystem::path(argv[0]).filename().string();
  // What the program can do, whichever targets its file links.
  const std::string components =
      concat("core storage text io program", machine.cuda ? " cuda" : "", job.connect ? " mpi" : "");
  build.components = components;
  const auto failed = [&](int status, const std::string& why) {
    print_note(concat(name, job.ranks ? concat(", rank ", job.ranks->place().rank) : "", ": ", why));
    if (job.ranks) job.ranks->abort(status);
    return status;
  };
  try {
    return CommandLine(name, concat(build), std::move(machine), job).run(argc, argv);
  } catch (const Stopped& stop) {
    return 128 + stop.signal;
  } catch (const UsageError& error) {
    return failed(2, concat(error.what(), "\nRun with --help for more information."));
  } catch (const std::bad_alloc&) {
    return failed(1, "out of memory. Try a smaller model, or fewer threads");
  } catch (const std::exception& error) {
    return failed(1, error.what());
  }
}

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
  namespace cli = detail::cli;
  if (argc < 1) {
    std::cerr << "run_program: argc is " << argc << ", but argv must begin with the program's name\n";
    return 2;
  }
  return cli::run(argc, argv, build_info(),
                  {cli::device_of<cli::CpuEngine<Cpu<S>>>(sublayers), detail::Access::state(options.cuda)},
                  {options.mpi});
}

}  // namespace maskattn
