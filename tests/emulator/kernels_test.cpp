// Threads, barriers and faults: right kernels give right answers, and each kind of wrong one is noticed.
#include <algorithm>
#include <numeric>

#include "toys.hpp"

namespace toys {
namespace {

using doctest::Contains;
using emulator::Order;

/// Each thread takes its neighbour's number, twice over, through the same shared memory.
bool rotation_is_right() {
  const Memory<int> out = allocate<int>(3 * 96);
  run<96, 96 * sizeof(int)>(3, [to = out.get()] {
    const int t = thread_index();
    int x = t;
    for (int round = 0; round < 2; ++round) {
      shared<int>()[t] = x;
      sync_block();
      x = shared<int>()[(t + 1) % 96];
      sync_block();
    }
    to[block_index() * 96 + t] = x;
  });
  std::vector<int> expected(3 * 96);
  for (int i = 0; i < 3 * 96; ++i) expected[i] = (i + 2) % 96;
  return downloaded(out, 3 * 96) == expected;
}

TEST_CASE("a kernel is right with all its barriers and wrong without any one") {
  const std::size_t others = emulator::barriers_reached().size();
  CHECK(rotation_is_right());
  const std::vector<emulator::Barrier> barriers = emulator::barriers_reached();
  REQUIRE(barriers.size() == others + 2);
  for (const Order order : {Order::ascending, Order::descending}) {
    for (const emulator::Barrier& barrier : std::span(barriers).last(2)) {
      const emulator::Scope without({.order = order, .skipped = barrier});
      CHECK_FALSE(rotation_is_right());
    }
    const emulator::Scope with({.order = order});
    CHECK(rotation_is_right());
  }
}

TEST_CASE("lanes, warps and blocks run in the chosen order") {
  for (const Order order : {Order::ascending, Order::descending}) {
    const Memory<int> log = allocate<int>(192), count = allocate_zeros<int>(1);
    {
      const emulator::Scope scope({.order = order});
      run<64>(3, [to = log.get(), n = count.get()] { to[(*n)++] = block_index() * 64 + thread_index(); });
    }
    std::vector<int> expected(192);
    std::iota(expected.begin(), expected.end(), 0);
    if (order == Order::descending) std::ranges::reverse(expected);
    CHECK(downloaded(log, 192) == expected);
  }
}

TEST_CASE("shared memory begins as NaN in every block") {
  const Memory<float> out = allocate_zeros<float>(2);
  run<32, 4>(2, [to = out.get()] {
    if (thread_index() == 0) to[block_index()] = std::exchange(*shared<float>(), 1.0F);
  });
  for (const float x : downloaded(out, 2)) CHECK(std::isnan(x));
}

TEST_CASE("threads that part ways are a fault rather than a hang") {
  run<64>(1, [] {
    if (thread_index() < 32) sync_block();
  });
  CHECK(fault() == Contains("but thread 32 has returned"));

  run<64>(1, [] { thread_index() < 32 ? sync_block() : sync_block(); });  // NOLINT(bugprone-branch-clone)
  CHECK(fault() == Contains("but thread 32 waits at"));

  run(1, [] {
    if (thread_index() != 5) shuffle(1, 0);
  });
  CHECK(fault() == Contains("but thread 5 has returned"));

  run(1, [] { thread_index() < 7 ? void(ballot(true)) : sync_block(); });
  CHECK(fault() == Contains("but thread 7 waits at"));

  run(1, [] { ballot(true); });
  CHECK(fault() == "");
}

TEST_CASE("a loop that only a skipped barrier could end is a fault") {
  const auto wait_for_last_warp = [] {
    run<64, 4>(1, [] {
      if (thread_index() == 63) *shared<int>() = 0;
      do sync_block();
      while (*shared<int>() != 0);
    });
    return fault();
  };
  CHECK(wait_for_last_warp() == "");
  const emulator::Scope scope({.skipped = emulator::barriers_reached().back()});
  CHECK(wait_for_last_warp() == Contains("endless loop"));
}

TEST_CASE("a fault shows at the next wait and stays until it is cleared") {
  const Memory<int> out = allocate_zeros<int>(1);
  CHECK_NOTHROW(run(1, [] {
    if (thread_index() == 0) sync_block();
  }));
  run(1, [to = out.get()] { *to = 1; });
  CHECK_THROWS_WITH(synchronize(), Contains("kernels_test.cpp"));
  CHECK_THROWS_WITH(allocate<int>(1), Contains("block 0 of toys::Toy"));
  CHECK(fault() != "");
  CHECK(downloaded(out, 1)[0] == 0);
}

#if __has_builtin(__builtin_clear_padding) && defined(__PIE__) && defined(__x86_64__)
TEST_CASE("a host pointer among a kernel's arguments is a fault") {
  std::vector<float> on_heap(1);
  float on_stack = 0;
  for (float* host : {on_heap.data(), &on_stack}) {
    run(1, [count = 1, host] { *host = count; });
    CHECK(fault() == Contains("a pointer to host memory at byte 8"));
  }

  struct Padded {
    char flag;
    void* nothing;
  } padded{};
  const float* stale = &on_stack;
  std::memcpy(&padded, &stale, sizeof stale);
  run(1, [padded] { (void)padded; });
  CHECK(fault() == "");
}
#endif

}  // namespace
}  // namespace toys
