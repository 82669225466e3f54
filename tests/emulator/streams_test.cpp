// Work runs only when something waits for it, so that each missing wait gives a wrong answer.
#include <thread>

#include "toys.hpp"

namespace toys {
namespace {

/// A number on the device that begins as 0, and a second stream.
struct TwoStreams {
  Memory<int> x = allocate_zeros<int>(1);
  cudaStream_t other = nullptr;

  explicit TwoStreams(unsigned flags) {
    synchronize();
    REQUIRE(cudaStreamCreateWithFlags(&other, flags) == cudaSuccess);
  }
  TwoStreams(const TwoStreams&) = delete;
  TwoStreams& operator=(const TwoStreams&) = delete;
  ~TwoStreams() {
    CHECK(fault() == "");
    CHECK(cudaStreamDestroy(other) == cudaSuccess);
  }

  /// So the number spells out the order in which the kernels ran.
  void append(int digit, cudaStream_t on) const {
    const auto body = [data = x.get(), digit] {
      if (thread_index() == 0) *data = *data * 10 + digit;
    };
    REQUIRE(start_kernel(Toy<32, 0, decltype(body)>{body}, 1, on) == cudaSuccess);
  }

  int number() const { return downloaded(x, 1)[0]; }
};

TEST_CASE("a blocking stream takes turns with the legacy stream") {
  const TwoStreams s(cudaStreamDefault);
  s.append(1, cudaStreamLegacy);
  s.append(2, s.other);
  s.append(3, nullptr);
  s.append(4, s.other);
  CHECK(s.number() == 1234);
}

TEST_CASE("a non-blocking stream is ordered only by events") {
  const TwoStreams s(cudaStreamNonBlocking);
  cudaEvent_t event = nullptr;
  REQUIRE(cudaEventCreateWithFlags(&event, cudaEventDisableTiming) == cudaSuccess);
  s.append(1, s.other);
  CHECK(cudaEventRecord(event, s.other) == cudaSuccess);
  s.append(2, s.other);
  s.append(3, cudaStreamLegacy);
  CHECK(s.number() == 3);
  CHECK(cudaStreamWaitEvent(cudaStreamLegacy, event) == cudaSuccess);
  CHECK(cudaEventDestroy(event) == cudaSuccess);
  CHECK(s.number() == 31);
  CHECK(cudaStreamSynchronize(s.other) == cudaSuccess);
  CHECK(s.number() == 312);
}

TEST_CASE("a CudaScope orders its stream after earlier work and before later work") {
  const TwoStreams s(cudaStreamNonBlocking);
  const std::size_t waits = emulator::counters().host_waits;
  s.append(1, stream());
  {
    const maskattn::CudaScope scope({.stream = s.other});
    CHECK(stream() == s.other);
    s.append(2, stream());
  }
  s.append(3, stream());
  CHECK(emulator::counters().host_waits == waits);
  CHECK(s.number() == 123);
}

TEST_CASE("memory is allocated and freed in its stream's order") {
  const TwoStreams s(cudaStreamNonBlocking);
  {
    const Memory<int> brief = uploaded(std::vector{7});
    run(1, [to = s.x.get(), from = brief.get()] { *to = *from; });
  }
  CHECK(s.number() == 7);

  Memory<int> early = allocate<int>(1);
  CHECK(cudaMemsetAsync(early.get(), 0, 4, s.other) == cudaSuccess);
  CHECK(cudaStreamSynchronize(s.other) == cudaErrorIllegalAddress);
  CHECK(fault() == doctest::Contains("not yet allocated"));
}

TEST_CASE("pinned memory is read and written late, and pageable memory at once") {
  const TwoStreams s(cudaStreamDefault);
  int pageable = 1;
  CHECK(cudaMemcpyAsync(s.x.get(), &pageable, 4, cudaMemcpyHostToDevice) == cudaSuccess);
  pageable = 2;
  CHECK(s.number() == 1);

  void* block = nullptr;
  REQUIRE(cudaMallocHost(&block, 4) == cudaSuccess);
  int& pinned = *new (block) int(3);
  CHECK(cudaMemcpyAsync(s.x.get(), &pinned, 4, cudaMemcpyHostToDevice) == cudaSuccess);
  pinned = 4;
  CHECK(s.number() == 4);

  s.append(5, s.other);
  CHECK(cudaMemcpyAsync(&pinned, s.x.get(), 4, cudaMemcpyDeviceToHost) == cudaSuccess);
  CHECK(pinned == 4);
  synchronize();
  CHECK(pinned == 45);
  CHECK(cudaFreeHost(block) == cudaSuccess);
}

TEST_CASE("host threads may share the GPU") {
  int sums[4]{};
  {
    std::vector<std::jthread> threads;
    for (int& sum : sums) {
      threads.emplace_back([&sum] {
        for (int i = 0; i < 50; ++i) {
          const Memory<int> x = uploaded(std::vector{sum});
          run(1, [data = x.get()] { *data += shuffle(1, 0); });
          sum = downloaded(x, 1)[0];
        }
      });
    }
  }
  for (const int sum : sums) CHECK(sum == 50 * 32);
}

}  // namespace
}  // namespace toys
