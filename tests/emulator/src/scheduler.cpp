// A warp runs all the way to a barrier before the next warp moves, the schedule under which a missing barrier shows.
#include "scheduler.hpp"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <utility>

#include "fiber.hpp"
#include "gpu.hpp"

namespace emulator::detail {
namespace {

/// A block whose warps stop this often is taken to loop for ever, as it may once a barrier is skipped.
constexpr int most_stops = 1 << 22;

/// Where a thread waits: at a warp operation, at a barrier, or at the end of the kernel, which has no line.
struct Stop {
  Site site{};
  WarpOperation operation = nullptr;

  bool is_end() const { return site.line() == 0; }
  std::string text() const {
    return is_end() ? "has returned" : concat("waits at ", site.file_name(), ':', site.line());
  }

  bool operator==(const Stop& other) const {
    const char *file = site.file_name(), *other_file = other.site.file_name();
    return site.line() == other.site.line() && site.column() == other.site.column() && operation == other.operation &&
           (file == other_file || std::strcmp(file, other_file) == 0);
  }
};

struct Thread {
  Fiber* fiber = nullptr;  ///< Null until it begins.
  Stop stop;
  std::vector<PendingCopy> copies;
};

struct Grid {
  const Launch& launch;
  const Settings& settings;
  std::vector<Thread> threads;
  Lanes operands{};
  int stops = 0;  ///< In this block, with the barriers that were skipped.

  bool ascending() const { return settings.order == Order::ascending; }
  int nth(int i, int count) const { return ascending() ? i : count - 1 - i; }
  /// The thread that runs after this one in its warp, or -1.
  int after(int thread) const {
    if (thread % warp_size == nth(warp_size - 1, warp_size)) return -1;
    return ascending() ? thread + 1 : thread - 1;
  }
};

Grid* grid = nullptr;
Fiber host;
std::deque<Fiber>& fibers() {
  static auto& all = *new std::deque<Fiber>;
  return all;
}

Thread& self() { return grid->threads[running.thread]; }

void fail(cudaError_t code, const std::string& what) {
  gpu().raise(code, concat(what, " (block ", running.block, " of ", name_of(grid->launch), ')'));
}

void resume(Fiber& from, int thread) {
  running.thread = thread;
  if (self().fiber == nullptr) self().fiber = &fibers()[thread];
  from.switch_to(*self().fiber);
}

/// Lets the warp's next lane run, or after the last one the scheduler.
void pass_on() {
  const int next = grid->after(running.thread);
  next < 0 ? self().fiber->switch_to(host) : resume(*self().fiber, next);
}

void run_threads() {
  for (;;) {
    grid->launch.body();
    self().stop = {};
    self().copies.clear();
    // A lane that has yet to begin takes over this stack, so threads that never wait need no switch.
    if (const int next = grid->after(running.thread); next >= 0 && grid->threads[next].fiber == nullptr) {
      grid->threads[next].fiber = self().fiber;
      running.thread = next;
    } else {
      pass_on();
    }
  }
}

/// Whether `count` threads, `step` apart, all wait at the same place. It is a fault if not.
bool agree(int first, int count, int step) {
  const Stop& expected = grid->threads[first].stop;
  for (int thread = first + step; thread < first + count * step; thread += step) {
    const Stop& stop = grid->threads[thread].stop;
    if (stop == expected) continue;
    fail(cudaErrorLaunchFailure,
         concat("thread ", first, ' ', expected.text(), " but thread ", thread, ' ', stop.text()));
    return false;
  }
  return true;
}

/// To a barrier or the end. False after a fault.
bool run_warp(int first) {
  while (++grid->stops < most_stops) {
    resume(host, first + grid->nth(0, warp_size));
    if (gpu().fault != cudaSuccess || !agree(first, warp_size, 1)) return false;
    const WarpOperation operation = grid->threads[first].stop.operation;
    if (operation == nullptr) return true;
    operation(grid->operands);
  }
  fail(cudaErrorLaunchTimeout, "an endless loop");
  return false;
}

void note_barrier(const Site& site) {
  const Barrier barrier{site.file_name(), static_cast<int>(site.line())};
  if (std::ranges::count(gpu().barriers, barrier) == 0) gpu().barriers.push_back(barrier);
}

/// False after a fault.
bool run_block() {
  const int warps = grid->launch.threads / warp_size;
  for (Thread& thread : grid->threads) thread.fiber = nullptr;
  grid->stops = 0;
  for (;;) {
    for (int i = 0; i < warps; ++i) {
      if (!run_warp(grid->nth(i, warps) * warp_size)) return false;
    }
    if (!agree(0, warps, warp_size)) return false;
    if (grid->threads[0].stop.is_end()) return true;
    note_barrier(grid->threads[0].stop.site);
  }
}

}  // namespace

void run_grid(const Launch& launch, const Settings& settings) {
  Grid state{launch, settings, std::vector<Thread>(launch.threads)};
  std::vector<std::byte> shared(launch.shared_bytes);
  static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= 16);
  while (std::ssize(fibers()) < launch.threads) fibers().emplace_back(run_threads);

  grid = &state;
  for (int i = 0; i < launch.blocks; ++i) {
    if (!shared.empty()) std::memset(shared.data(), spoiled, shared.size());
    running = {.block = state.nth(i, launch.blocks), .shared = shared.data()};
    if (run_block()) continue;
    for (Fiber& fiber : fibers()) fiber.rewind();
    break;
  }
  grid = nullptr;
}

void sync_block(const Site& site) {
  const Barrier& skipped = grid->settings.skipped;
  if (std::cmp_equal(site.line(), skipped.line) && site.file_name() == skipped.file) {
    if (++grid->stops >= most_stops) trap(cudaErrorLaunchTimeout, "is in an endless loop", site);
    return;
  }
  self().stop = {site};
  pass_on();
}

void meet_warp(WarpOperation operation, void* operands, const Site& site) {
  grid->operands[running.thread % warp_size] = operands;
  self().stop = {site, operation};
  pass_on();
}

void trap(cudaError_t code, const char* what, const Site& site) {
  fail(code, concat(site.file_name(), ':', site.line(), ": thread ", running.thread, ' ', what));
  self().fiber->switch_to(host);
  std::abort();  // the fiber is rewound instead of resumed
}

std::size_t shared_bytes() { return grid->launch.shared_bytes; }
std::vector<PendingCopy>& pending_copies() { return self().copies; }

}  // namespace emulator::detail
