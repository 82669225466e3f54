// What the emulator's own tests share: kernels written as lambdas, and vectors to and from the device.
#pragma once

#include <doctest/doctest.h>

#include <emulator.hpp>
#include <string>
#include <vector>

#include "maskattn/backend/cuda/memory.hpp"

namespace toys {

using namespace maskattn::detail::gpu;

template <int Threads, std::size_t SharedBytes, class Body>
struct Toy {
  static constexpr int threads = Threads;
  static constexpr std::size_t shared_bytes = SharedBytes;
  Body body;

  void operator()() const { body(); }
};

template <int Threads = 32, std::size_t SharedBytes = 0, class Body>
void run(int blocks, const Body& body) {
  launch("a toy", blocks, Toy<Threads, SharedBytes, Body>{body});
}

template <class T>
T* shared() {
  return reinterpret_cast<T*>(shared_memory());
}

template <class T>
std::vector<T> downloaded(const Memory<T>& memory, std::size_t count) {
  std::vector<T> host(count);
  download(std::span(host), memory.get());
  return host;
}

/// Runs what is queued, and clears the fault to describe it.
inline doctest::String fault() { return emulator::clear_fault().c_str(); }

}  // namespace toys
