// Stacks that take turns on one host thread. Unlike swapcontext, a switch makes no system call.
#pragma once

#include <cstddef>

namespace emulator::detail {

class Fiber {
 public:
  /// Stands for the host thread's own stack.
  Fiber() = default;
  /// Has a stack of its own, which lasts as long as the process. `entry` must not return.
  explicit Fiber(void (*entry)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Suspends this fiber, which must be the one running, until another switches to it.
  void switch_to(Fiber& next);

  /// Abandons what a suspended fiber was doing, without running destructors. It will begin at `entry` again.
  void rewind();

 private:
  static void begin();
  void arrive();

  void (*entry_)() = nullptr;
  void* registers_ = nullptr;  // where they were saved, on the stack
  std::byte* stack_ = nullptr;
  std::size_t stack_bytes_ = 0;
  [[maybe_unused]] void* sanitizer_frames_ = nullptr;
};

}  // namespace emulator::detail
