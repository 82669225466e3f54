// Takes the place of the library's header of this name, which documents each function, so that kernels run on a CPU.
#pragma once

#include <cuda_runtime.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <source_location>
#include <type_traits>
#include <vector>

#define MASKATTN_DEVICE inline

namespace emulator::detail {

using Site = std::source_location;

/// The GPU thread that is running. There is one at a time in the whole process.
struct Running {
  int thread = 0;
  int block = 0;
  std::byte* shared = nullptr;
};
inline Running running;

struct Launch {
  const char* signature;  ///< Of `start_kernel`, which names the kernel's type.
  int blocks;
  int threads;
  std::size_t shared_bytes;
  std::function<void()> body;
  std::vector<std::uintptr_t> arguments;  ///< The kernel's bytes, with zeros for padding. Empty if that is unknown.
};

cudaError_t start(Launch launch, cudaStream_t stream);

void sync_block(const Site& site);
void copy_async(void* to, const void* from, bool present, const Site& site);
void wait_for_copies();

std::uint64_t shuffle(std::uint64_t bits, int from_lane, const Site& site);
std::uint32_t ballot(bool vote, const Site& site);
void load_matrices(std::uint32_t* to, const void* row, bool transposed, const Site& site);
void multiply_matrices(float* c, const std::uint32_t* a, std::uint32_t b0, std::uint32_t b1, const Site& site);

/// To the nearest, and to even on a tie.
inline std::uint32_t to_bf16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return std::isnan(x) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
inline float from_bf16(std::uint32_t low_half) { return std::bit_cast<float>(low_half << 16); }

inline float flush_denormal(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

/// Padding holds stale bytes, often a pointer's, so without a way to clear it a search would raise false alarms.
template <class Kernel>
std::vector<std::uintptr_t> words_of([[maybe_unused]] Kernel kernel) {
  std::vector<std::uintptr_t> words;
#if __has_builtin(__builtin_clear_padding)
  if constexpr (alignof(Kernel) >= alignof(void*)) {
    __builtin_clear_padding(&kernel);
    words.resize(sizeof kernel / sizeof(void*));
    std::memcpy(words.data(), &kernel, sizeof kernel);
  }
#endif
  return words;
}

}  // namespace emulator::detail

namespace maskattn::detail::gpu {

inline int thread_index() { return emulator::detail::running.thread; }
inline int block_index() { return emulator::detail::running.block; }
inline std::byte* shared_memory() { return emulator::detail::running.shared; }

inline void sync_block(std::source_location site = std::source_location::current()) {
  emulator::detail::sync_block(site);
}

template <class T>
  requires(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8))
T shuffle(T value, int from_lane, std::source_location site = std::source_location::current()) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  return std::bit_cast<T>(static_cast<Bits>(emulator::detail::shuffle(std::bit_cast<Bits>(value), from_lane, site)));
}

inline std::uint32_t ballot(bool vote, std::source_location site = std::source_location::current()) {
  return emulator::detail::ballot(vote, site);
}

template <bool Transposed>
void load_matrices(std::uint32_t (&to)[4], const void* row,
                   std::source_location site = std::source_location::current()) {
  emulator::detail::load_matrices(to, row, Transposed, site);
}

inline void multiply_matrices(float (&c)[4], const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1,
                              std::source_location site = std::source_location::current()) {
  emulator::detail::multiply_matrices(c, a, b0, b1, site);
}

inline void copy_async(void* to, const void* from, bool present,
                       std::source_location site = std::source_location::current()) {
  emulator::detail::copy_async(to, from, present, site);
}
inline void wait_for_copies() { emulator::detail::wait_for_copies(); }

inline void atomic_add(unsigned long long* to, unsigned long long x) { *to += x; }
inline void atomic_add(float* to, float x) { *to += x; }

inline std::uint32_t pack_bf16(float low, float high) {
  return emulator::detail::to_bf16(low) | emulator::detail::to_bf16(high) << 16;
}

inline float rounded_product(float a, float b) {
  const volatile float product = a * b;
  return product;
}
inline float rounded_quotient(float a, float b) { return a / b; }

inline float fast_exp2(float x) { return emulator::detail::flush_denormal(std::exp2(x)); }
inline float fast_reciprocal(float x) {
  return emulator::detail::flush_denormal(1 / emulator::detail::flush_denormal(x));
}

inline int lowest_bit(std::uint32_t bits) { return bits == 0 ? -1 : std::countr_zero(bits); }

template <class Kernel>
cudaError_t start_kernel(const Kernel& kernel, int blocks, cudaStream_t stream) {
  static_assert(Kernel::threads > 0 && Kernel::threads <= 1024 && Kernel::threads % 32 == 0,
                "a block is 1 to 32 whole warps");
  return emulator::detail::start({std::source_location::current().function_name(), blocks, Kernel::threads,
                                  Kernel::shared_bytes, kernel, emulator::detail::words_of(kernel)},
                                 stream);
}

}  // namespace maskattn::detail::gpu
