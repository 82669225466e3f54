// Device memory and the runtime's errors, as the library's own calls meet them.
#include <unistd.h>

#include <cerrno>
#include <numeric>

#include "src/sanitizer.hpp"
#include "toys.hpp"

namespace toys {
namespace {

using doctest::Contains;
using emulator::counters;

TEST_CASE("no driver, no device and no memory each give their own advice") {
  {
    const emulator::Scope scope({.machine = emulator::Machine::no_driver});
    CHECK_THROWS_WITH(allocate<float>(1), Contains("There is no NVIDIA driver"));
  }
  {
    const emulator::Scope scope({.machine = emulator::Machine::no_device});
    CHECK_THROWS_WITH(allocate<float>(1), Contains("The driver sees no GPU"));
  }
  const emulator::Scope scope({.memory_limit = counters().live_bytes + 1000});
  Memory<float> most = allocate<float>(200);
  CHECK_THROWS_WITH(allocate<float>(100), Contains("out of memory while allocating 400 bytes on the GPU. Try a"));
  CHECK(cudaGetLastError() == cudaSuccess);
  most.reset();
  CHECK_NOTHROW(allocate<float>(100));
}

TEST_CASE("fresh memory is NaN, even where it is reused") {
  for (int round = 0; round < 3; ++round) {
    CHECK(std::isnan(downloaded(allocate<float>(3000), 3000).back()));
    allocate_zeros<float>(3000);
    synchronize();
  }
}

TEST_CASE("the pool grows only beyond its peak, and a step waits only for its download") {
  release_unused_memory();
  const emulator::Counters before = counters();
  for (int step = 0; step < 3; ++step) {
    const Memory<int> x = uploaded(std::vector{step});
    run(1, [data = x.get()] { ++*data; });
  }
  CHECK(counters().pool_growths == before.pool_growths + 1);
  CHECK(counters().launches == before.launches + 3);
  CHECK(counters().uploads == before.uploads + 3);
  CHECK(counters().host_waits == before.host_waits);
  CHECK(counters().live_bytes == before.live_bytes);

  downloaded(allocate<int>(1), 1);
  CHECK(counters().downloads == before.downloads + 1);
  CHECK(counters().host_waits > before.host_waits);
  release_unused_memory();
  CHECK(counters().pool_bytes == before.pool_bytes);
}

TEST_CASE("an upload larger than the pinned buffer arrives whole") {
  std::vector<int> host(5'000'000);
  std::iota(host.begin(), host.end(), 0);
  CHECK(downloaded(uploaded(host), host.size()) == host);
}

TEST_CASE("copies and frees refuse what is not theirs") {
  float* data = nullptr;
  float host[5]{};
  REQUIRE(cudaMalloc(&data, 16) == cudaSuccess);
  CHECK(cudaMemcpy(data, host, 16, cudaMemcpyHostToDevice) == cudaSuccess);
  CHECK(cudaMemcpy(data, host, 20, cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
  CHECK(cudaMemcpy(data, host, 16, cudaMemcpyDeviceToHost) == cudaErrorInvalidValue);
  CHECK(cudaMemsetAsync(data + 1, 0, 16) == cudaErrorInvalidValue);
  CHECK(cudaFree(data + 1) == cudaErrorInvalidValue);
  CHECK(cudaFree(data) == cudaSuccess);
  CHECK(cudaFree(data) == cudaErrorInvalidValue);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
}

TEST_CASE("the host cannot read device memory") {
  const Memory<int> x = allocate_zeros<int>(1);
  synchronize();
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  CHECK(write(ends[1], x.get(), 1) == -1);  // where a plain read would crash
  CHECK(errno == EFAULT);
  for (const int end : ends) close(end);
}

#if defined(MASKATTN_ADDRESS_SANITIZER)
TEST_CASE("the sanitizer knows the ends of device and shared memory, and what is freed") {
  const Memory<int> out = allocate<int>(6);
  const int* freed = allocate<int>(1).get();
  run<32, 20>(1, [to = out.get(), freed] {
    const int* places[] = {to + 5, shared<int>() + 4, to + 6, to - 1, shared<int>() + 5, freed};
    for (int i = 0; i < 6; ++i) to[i] = __asan_address_is_poisoned(places[i]);
  });
  CHECK(downloaded(out, 6) == std::vector{0, 0, 1, 1, 1, 1});
}
#else
TEST_CASE("freed memory reads as NaN, and a write past the end is a fault at the free") {
  Memory<float> out = allocate<float>(1);
  const float* freed = allocate_zeros<float>(1).get();
  run(1, [to = out.get(), freed] { to[0] = *freed, to[1] = 0; });
  CHECK(std::isnan(downloaded(out, 1)[0]));
  out.reset();
  CHECK(fault() == Contains("outside an allocation of 4 bytes"));
}
#endif

}  // namespace
}  // namespace toys
