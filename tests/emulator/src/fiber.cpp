// The switch between stacks, for x86-64 and AArch64.
#include "fiber.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "sanitizer.hpp"

/// Pushes the registers that a call must preserve, stores the stack pointer in `save`, and pops those at `load`.
extern "C" void emulator_switch_stack(void** save, void* load);

#if defined(__x86_64__)
// The eighth word is where a caller's return address would be, which aligns the first frame.
constexpr int saved_words = 8, return_word = 6;
asm(R"(
  .pushsection .text
  .globl emulator_switch_stack
  .type emulator_switch_stack, @function
emulator_switch_stack:
  .irp name, rbp, rbx, r12, r13, r14, r15
    push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
    pop %\name
  .endr
  ret
  .popsection
)");
#elif defined(__aarch64__)
constexpr int saved_words = 20, return_word = 1;
asm(R"(
  .macro emulator_each_pair do
    \do x29, x30, [sp]
    \do x19, x20, [sp, 16]
    \do x21, x22, [sp, 32]
    \do x23, x24, [sp, 48]
    \do x25, x26, [sp, 64]
    \do x27, x28, [sp, 80]
    \do d8, d9, [sp, 96]
    \do d10, d11, [sp, 112]
    \do d12, d13, [sp, 128]
    \do d14, d15, [sp, 144]
  .endm
  .pushsection .text
  .balign 4
  .globl emulator_switch_stack
  .type emulator_switch_stack, %function
emulator_switch_stack:
  sub sp, sp, 160
  emulator_each_pair stp
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  emulator_each_pair ldp
  add sp, sp, 160
  mov x2, x30
  mov x30, 0  // ends a backtrace in a new fiber
  ret x2
  .popsection
)");
#else
#error "the emulator's fibers need x86-64 or AArch64"
#endif

namespace emulator::detail {
namespace {

Fiber* leaving = nullptr;
Fiber* arriving = nullptr;

}  // namespace

Fiber::Fiber(void (*entry)()) : entry_(entry) {
  // The sizes differ so that the tops of the stacks do not all compete for the same few cache sets.
  static std::size_t made = 0;
  constexpr std::size_t guard_bytes = 64 << 10;
  stack_bytes_ = (256 << 10) + made++ % 64 * 576;
  void* area = mmap(nullptr, guard_bytes + stack_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED || mprotect(area, guard_bytes, PROT_NONE) != 0) throw std::bad_alloc();
  stack_ = static_cast<std::byte*>(area) + guard_bytes;
  rewind();
}

void Fiber::rewind() {
  unpoison(stack_, stack_bytes_);
  void** words = reinterpret_cast<void**>(stack_ + stack_bytes_) - saved_words;
  std::fill_n(words, saved_words, nullptr);
  words[return_word] = reinterpret_cast<void*>(&begin);
  registers_ = static_cast<void*>(words);
}

void Fiber::switch_to(Fiber& next) {
  leaving = this;
  arriving = &next;
#if defined(MASKATTN_ADDRESS_SANITIZER)
  __sanitizer_start_switch_fiber(&sanitizer_frames_, next.stack_, next.stack_bytes_);
#endif
  emulator_switch_stack(&registers_, next.registers_);
  arrive();
}

void Fiber::begin() {
  arriving->arrive();
  arriving->entry_();
}

void Fiber::arrive() {
#if defined(MASKATTN_ADDRESS_SANITIZER)
  // This is also how the bounds of the host thread's stack become known.
  static const void* bottom = nullptr;
  __sanitizer_finish_switch_fiber(sanitizer_frames_, &bottom, &leaving->stack_bytes_);
  leaving->stack_ = static_cast<std::byte*>(const_cast<void*>(bottom));
#endif
}

}  // namespace emulator::detail
