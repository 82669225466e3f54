// How the subcommands report notes and wrong usage.
#pragma once

#include <iostream>
#include <stdexcept>
#include <string>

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

}  // namespace maskattn::detail::cli
