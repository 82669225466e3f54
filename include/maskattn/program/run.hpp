// The whole program as one call, with sublayers of the caller's choice.
#pragma once

#include <concepts>
#include <exception>
#include <filesystem>
#include <iostream>
#include <new>
#include <string>
#include <utility>

#include "maskattn/backend/build_info.hpp"
#include "maskattn/program/command_line.hpp"

namespace maskattn {

struct ProgramOptions {
  ProgramDevice cuda{};  ///< For `--device cuda`, from `cuda_device` in a .cu file.
};

namespace detail::cli {

template <Backend B>
struct CpuEngine : B::Scope, EngineOn<B> {
  CpuEngine(const SublayerRegistry<B>& sublayers, Precision precision)
      : B::Scope({.precision = precision}), EngineOn<B>(sublayers) {
    if (B::Scope::supports(precision)) return;
    print_note(concat("computing in fp32, as this program is built without instructions for ", name_of(precision),
                      precision == Precision::bf16 ? " (AVX-512 BF16)" : " (AVX2, or Arm's dot product)"));
  }
};

inline int run(int argc, const char* const* argv, BuildInfo build, Machine machine) {
  const std::string name = std::filesystem::path(argv[0]).filename().string();
  // What the program can do, whichever targets its file links.
  build.components = machine.cuda ? "core storage text io program cuda" : "core storage text io program";
  try {
    return CommandLine(name, concat(build), std::move(machine)).run(argc, argv);
  } catch (const UsageError& error) {
    std::cerr << name << ": " << error.what() << "\nRun with --help for more information.\n";
    return 2;
  } catch (const std::bad_alloc&) {
    std::cerr << name << ": out of memory. Try a smaller model, or fewer threads\n";
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
  }
  return 1;
}

}  // namespace detail::cli

/// Runs the `maskattn` program on the arguments of `main`. `--stack` and saved models may name any of `sublayers`.
/// Errors go to stderr, and the result is the exit status: 0 done, 1 failed, 2 wrong usage.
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
                  {cli::device_of<cli::CpuEngine<Cpu<S>>>(sublayers), detail::Access::state(options.cuda)});
}

}  // namespace maskattn
