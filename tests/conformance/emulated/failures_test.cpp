// No driver, no GPU and no memory, as a program that trains a model meets them.
#include <emulator.hpp>

#include "conformance/checks.hpp"
#include "conformance/cuda/precisions.hpp"

using namespace conformance;
using doctest::Contains;

namespace {

Results train_one_step() { return scenarios_on<Cuda<float>>().train({.steps = 1}); }

}  // namespace

TEST_CASE("without a driver or a GPU, the error says which") {
  for (const auto machine : {emulator::Machine::no_driver, emulator::Machine::no_device}) {
    const emulator::Scope scope({.machine = machine});
    const Contains advice(machine == emulator::Machine::no_driver ? "no NVIDIA driver" : "The driver sees no GPU");
    CHECK_THROWS_WITH_AS(Cuda<float>::device(), advice, Error);
    CHECK_THROWS_WITH_AS(CudaScope({}), advice, Error);
    CHECK_THROWS_WITH_AS(train_one_step(), advice, Error);
  }
  CHECK_FALSE(Cuda<float>::device().empty());
}

TEST_CASE("running out of memory is an error that leaks nothing, and the next run is unharmed") {
  Cuda<float>::release_cached_memory();
  const std::size_t idle = emulator::counters().live_bytes;
  const Results expected = train_one_step();
  const std::size_t needed = emulator::counters().pool_bytes - idle;
  Cuda<float>::release_cached_memory();
  for (std::size_t tenths = 1; tenths < 10; ++tenths) {
    CAPTURE(tenths);
    const emulator::Scope scope({.memory_limit = idle + needed * tenths / 10});
    CHECK_THROWS_WITH_AS(train_one_step(), Contains("out of memory while allocating"), Error);
    Cuda<float>::release_cached_memory();
    CHECK(emulator::counters().live_bytes == idle);
  }
  CHECK((train_one_step() == expected));
}
