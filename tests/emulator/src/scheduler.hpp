// Runs the threads of a kernel one at a time, each until it must wait for others.
#pragma once

#include <array>
#include <vector>

#include "emulator.hpp"
#include "maskattn/backend/cuda/intrinsics.hpp"

namespace emulator::detail {

constexpr int warp_size = 32;

/// Each lane's operands, in a type that the operation knows.
using Lanes = std::array<void*, warp_size>;
using WarpOperation = void (*)(const Lanes&);

struct PendingCopy {
  void* to;
  const void* from;  ///< Null for zeros.
};

/// Any fault is left in `gpu()`.
void run_grid(const Launch& launch, const Settings& settings);

/// The kernel's type, for messages.
std::string name_of(const Launch& launch);

// The rest is for the running thread to call.

/// Waits for the rest of the warp. `operation` is then applied once, to the operands of all lanes.
void meet_warp(WarpOperation operation, void* operands, const Site& site);

/// Ends the kernel with a fault.
[[noreturn]] void trap(cudaError_t code, const char* what, const Site& site);

std::size_t shared_bytes();
std::vector<PendingCopy>& pending_copies();

}  // namespace emulator::detail
