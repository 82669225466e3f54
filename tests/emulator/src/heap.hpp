// Device memory: a range of addresses of its own, which the host cannot touch except while the GPU is working.
#pragma once

#include <cstddef>
#include <deque>
#include <map>

namespace emulator::detail {

/// Fills whatever must not be read. It is a NaN in every format, and -1 as an index.
constexpr int spoiled = 0xFF;

/// The host allocates and frees at once, but the GPU only when the stream gets there, so each has its own view.
struct Allocation {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  bool pooled = false;
  bool held = true;     ///< By the host.
  bool usable = false;  ///< By the GPU.
};

class Heap {
 public:
  /// Opens the memory while it lives. At other times a host that reads or writes it crashes, as it would in reality.
  class Access {
   public:
    explicit Access(const Heap& heap);
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access();

   private:
    const Heap& heap_;
  };

  Heap();

  /// Null if there is no room.
  Allocation* reserve(std::size_t bytes);

  // These two need an `Access`. `retire` returns whether the bytes on either side were left alone.
  void activate(Allocation& allocation);
  bool retire(Allocation& allocation);

  bool contains(const void* address) const;
  /// The allocation that the whole range lies in, if any.
  Allocation* find(const void* data, std::size_t bytes);
  bool held(const void* data, std::size_t bytes);
  bool usable(const void* data, std::size_t bytes);

 private:
  std::byte* base_;
  std::size_t used_ = 0;
  std::map<const void*, Allocation> allocations_;
  std::map<std::size_t, std::deque<std::byte*>> free_slots_;  // by size, the longest free first
};

}  // namespace emulator::detail
