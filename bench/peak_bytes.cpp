// Measures memory by replacing operator new. The standard's other forms of it, and of delete, call these.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <maskattn/core/pool.hpp>
#include <new>

#include "machine.hpp"
#include "threads.hpp"

namespace {

std::atomic<std::size_t> held;
std::atomic<std::size_t> most_held;

constexpr std::align_val_t plain{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

/// A block's size is kept in front of it, in a header that preserves its alignment.
std::size_t header_size(std::align_val_t alignment) { return static_cast<std::size_t>(std::max(alignment, plain)); }

}  // namespace

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  const std::size_t header = header_size(alignment);
  void* block = std::aligned_alloc(header, (bytes / header + 2) * header);
  if (block == nullptr) throw std::bad_alloc();
  *static_cast<std::size_t*>(block) = bytes;
  const std::size_t now = held += bytes;
  for (std::size_t most = most_held; most < now && !most_held.compare_exchange_weak(most, now);) {
  }
  return static_cast<std::byte*>(block) + header;
}

void operator delete(void* data, std::align_val_t alignment) noexcept {
  if (data == nullptr) return;
  void* block = static_cast<std::byte*>(data) - header_size(alignment);
  held -= *static_cast<std::size_t*>(block);
  std::free(block);
}

void* operator new(std::size_t bytes) { return operator new(bytes, plain); }
void operator delete(void* data) noexcept { operator delete(data, plain); }
void operator delete(void* data, std::size_t /*bytes*/) noexcept { operator delete(data, plain); }
void operator delete(void* data, std::size_t /*bytes*/, std::align_val_t alignment) noexcept {
  operator delete(data, alignment);
}

std::size_t bench::peak_bytes(const std::function<void()>& call) {
  on_every_thread(maskattn::release_cached_memory);
  const std::size_t before = most_held = held.load();
  call();
  return most_held - before;
}
