// The subcommands, as plain structs of flags. `main.cpp` fills them in, and each has a file that runs it.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace cli {

/// Ends the program with status 2 instead of 1.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Runs `apply`, which takes in what the command line says. If that fails, the usage was wrong.
void from_flags(const auto& apply) {
  try {
    apply();
  } catch (const std::runtime_error& error) {
    throw UsageError(error.what());
  }
}

/// Where and how to compute.
struct Machine {
  std::string device = "cpu";
  std::string precision = "fp32";
};

struct Demo {
  Machine machine;
  std::int64_t steps = 800;

  void run() const;
};

struct Train {
  Machine machine;
  std::string source;
  std::string target;
  std::string validation_source;
  std::string validation_target;
  std::string out;
  std::string preset;
  std::string config;
  std::string init;
  bool resume = false;
  std::vector<std::string> settings;  ///< Each key=value, from the lowest priority to the highest.

  void run() const;
};

struct Generate {
  Machine machine;
  std::string model;
  std::string file = "-";
  bool json = false;
  std::vector<std::string> settings;

  void run() const;
};

struct ScoreBleu {
  std::vector<std::string> references;
  std::string file = "-";
  std::string tokenize = "13a";
  bool json = false;

  void run() const;
};

/// For `--help`.
std::string training_settings();
std::string search_settings();

}  // namespace cli
