// Source files that were built with different flags each keep their own kernels, and their own way with threads.
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <set>
#include <thread>

#include "part.hpp"
#include "support/numbers.hpp"
#include "support/threads.hpp"

using namespace guest;
using namespace std::chrono_literals;
using support::distance;

namespace {

/// What the kernels of one call reported.
struct Sightings {
  std::size_t width = 0;
  std::set<std::thread::id> threads;
  std::set<int> arena_sizes;
  std::vector<float> result;
};

/// The first thread in a kernel waits up to `patience` for a second, so that a busy machine hides none.
Sightings watch(const Part& part, std::chrono::milliseconds patience = {}) {
  Sightings seen;
  std::mutex mutex;
  std::condition_variable arrived;
  seen.result = part.attend([&](std::size_t width) {
    std::unique_lock lock(mutex);
    seen.width = std::max(seen.width, width);
    seen.arena_sizes.insert(tbb::this_task_arena::max_concurrency());
    if (!seen.threads.insert(std::this_thread::get_id()).second) return;
    arrived.notify_all();
    arrived.wait_for(lock, patience, [&] { return seen.threads.size() > 1; });
  });
  return seen;
}

}  // namespace

TEST_CASE("files with different -march use their own kernels, and agree") {
  if (least.width == native.width) {
    std::cout << "SKIPPED: this build has no wider packets than the oldest processors\n";
    return;
  }
  const Sightings narrow = watch(least);
  const Sightings wide = watch(native);
  CHECK(narrow.width == least.width);
  CHECK(wide.width == native.width);
  CHECK(distance(narrow.result, wide.result) < 1e-5);
  CHECK(distance(least.encode(2), native.encode(2)) < 1e-5);
}

TEST_CASE("a file without oneTBB stays on the calling thread, and gives the same bits") {
  const Sightings alone = support::on_threads(4, [] { return watch(serial, 200ms); });
  CHECK(alone.threads == std::set{std::this_thread::get_id()});
  CHECK(distance(alone.result, watch(native).result) == 0);
  CHECK(distance(serial.encode(2), native.encode(2)) == 0);
}

TEST_CASE("a call inside an arena uses its threads, and stays in it") {
  // Two sizes, because the default arena may have either.
  for (const int size : {2, 3}) {
    const tbb::global_control plenty(tbb::global_control::max_allowed_parallelism, 8);
    const Sightings seen = tbb::task_arena(size).execute([] { return watch(native, 60s); });
    CHECK(seen.threads.size() >= 2);
    CHECK(seen.arena_sizes == std::set{size});
  }
}

TEST_CASE("2 layers and 24 layers run the same object code") {
  // part.cpp was compiled without knowing either depth.
  const double change = distance(native.encode(2), native.encode(24));
  CHECK(change > 0.1);
  CHECK(change < support::infinity);
}
