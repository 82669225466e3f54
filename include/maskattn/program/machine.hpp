// What the subcommands share: where they compute, and how they report wrong usage.
#pragma once

#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

#include "maskattn/program/device.hpp"

namespace maskattn::detail::cli {

/// Ends the program with status 2 instead of 1.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void print_note(const std::string& note) { std::cerr << note + '\n'; }

/// Runs `apply`, which takes in what the command line says. If that fails, the usage was wrong.
void from_flags(const auto& apply) {
  try {
    apply();
  } catch (const std::runtime_error& error) {
    throw UsageError(error.what());
  }
}

/// The program's devices, and the flags that choose among them.
struct Machine {
  Device cpu;
  Device cuda;  ///< Empty in a program without it.
  std::string device = "cpu";
  Precision precision = Precision::fp32;
  Ranks* ranks = nullptr;  ///< Null unless a launcher has started several processes.

  /// Needs no GPU, so that wrong usage is reported before a missing one.
  void check_stacks(const Recipe& recipe) const { (device == "cuda" && cuda ? cuda : cpu).check_stacks(recipe); }

  void check_trains() const {
    if (precision == Precision::int8) {
      throw UsageError(
          "--precision int8 cannot train. Train in fp32 or bf16; the model then generates in any precision");
    }
  }

  std::shared_ptr<Engine> open() const {
    if (device == "cuda") {
      if (precision == Precision::int8) throw UsageError("--precision int8 needs --device cpu");
      if (cuda) return cuda.open(precision, ranks);
      throw std::runtime_error(
          "this program was built without CUDA. Build maskattn with the preset cuda, or -DMASKATTN_CUDA=ON; "
          "in a program of your own, give run_program a cuda_device");
    }
    if (precision == Precision::tf32) throw UsageError("--precision tf32 needs --device cuda");
    return cpu.open(precision, ranks);
  }
};

}  // namespace maskattn::detail::cli
