// Each allocation has a slot to itself, with a margin on either side that shows overruns.
#include "heap.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>

#include "sanitizer.hpp"

namespace emulator::detail {
namespace {

constexpr std::size_t capacity = std::size_t{16} << 30;
constexpr std::size_t margin = 256;  // also CUDA's alignment

std::size_t slot_bytes(std::size_t bytes) { return std::bit_ceil(bytes + 2 * margin); }

std::uintptr_t distance(const void* from, const void* to) {
  return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
}

bool untouched(const std::byte* margin_begin) {
  return std::cmp_equal(std::count(margin_begin, margin_begin + margin, std::byte{spoiled}), margin);
}

}  // namespace

Heap::Access::Access(const Heap& heap) : heap_(heap) {
  if (mprotect(heap_.base_, heap_.used_, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
}

Heap::Access::~Access() { mprotect(heap_.base_, heap_.used_, PROT_NONE); }

Heap::Heap()
    : base_(static_cast<std::byte*>(
          mmap(nullptr, capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  if (base_ == MAP_FAILED) throw std::bad_alloc();
}

Allocation* Heap::reserve(std::size_t bytes) {
  if (bytes > capacity) return nullptr;
  const std::size_t size = slot_bytes(bytes);
  std::byte* slot = base_ + used_;
  if (std::deque<std::byte*>& free = free_slots_[size]; !free.empty()) {
    slot = free.front();
    free.pop_front();
  } else {
    if (size > capacity - used_) return nullptr;
    used_ += size;
    poison(slot, size);
  }
  return &(allocations_[slot + margin] = {.data = slot + margin, .bytes = bytes});
}

void Heap::activate(Allocation& allocation) {
  std::byte* begin = allocation.data - margin;
  const std::size_t bytes = allocation.bytes + 2 * margin;
  unpoison(begin, bytes);
  std::memset(begin, spoiled, bytes);
  poison(begin, bytes);
  unpoison(allocation.data, allocation.bytes);
  allocation.usable = true;
}

bool Heap::retire(Allocation& allocation) {
  std::byte* begin = allocation.data - margin;
  const std::size_t bytes = allocation.bytes + 2 * margin;
  unpoison(begin, bytes);
  const bool intact = untouched(begin) && untouched(allocation.data + allocation.bytes);
  std::memset(begin, spoiled, bytes);
  poison(begin, bytes);
  free_slots_[slot_bytes(allocation.bytes)].push_back(begin);
  allocations_.erase(begin + margin);
  return intact;
}

bool Heap::contains(const void* address) const { return distance(base_, address) < capacity; }

Allocation* Heap::find(const void* data, std::size_t bytes) {
  const auto after = allocations_.upper_bound(data);
  if (after == allocations_.begin()) return nullptr;
  Allocation& before = std::prev(after)->second;
  return bytes <= before.bytes && distance(before.data, data) <= before.bytes - bytes ? &before : nullptr;
}

bool Heap::held(const void* data, std::size_t bytes) {
  const Allocation* allocation = find(data, bytes);
  return allocation != nullptr && allocation->held;
}

bool Heap::usable(const void* data, std::size_t bytes) {
  const Allocation* allocation = find(data, bytes);
  return allocation != nullptr && allocation->usable;
}

}  // namespace emulator::detail
