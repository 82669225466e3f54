// Host memory that each thread reuses, so that a steady training step never calls malloc.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "maskattn/core/attributes.hpp"

namespace maskattn {
namespace detail {

/// Free lists of 64-byte-aligned blocks, four sizes to each doubling. Last in is first out, so a block comes back warm.
class Pool {
 public:
  static constexpr std::size_t alignment = 64;

  static void* allocate(std::size_t bytes) {
    Pool& pool = local();
    const int wanted = size_class(bytes);
    // A block up to twice too large will do. Otherwise batches of many sizes would each keep a set of their own.
    for (int c = wanted; c <= wanted + 4; ++c) {
      if (Header* block = pool.free_[c]) {
        pool.free_[c] = block->next;
        pool.kept_ -= capacity(c);
        return block + 1;
      }
    }
    const std::size_t size = sizeof(Header) + (enabled ? capacity(wanted) : bytes);
    return new (::operator new(size, std::align_val_t{alignment})) Header{&pool, nullptr, wanted} + 1;
  }

  /// A block that another thread made goes back to the system, or a consumer would hoard its producer's blocks.
  static void deallocate(void* data) noexcept {
    Pool& pool = local();
    Header* block = static_cast<Header*>(data) - 1;
    const std::size_t bytes = capacity(block->size_class);
    if (enabled && block->owner == &pool && !pool.closed_ && pool.kept_ + bytes <= most_kept) {
      block->next = std::exchange(pool.free_[block->size_class], block);
      pool.kept_ += bytes;
    } else {
      ::operator delete(block, std::align_val_t{alignment});
    }
  }

  static void release() noexcept {
    Pool& pool = local();
    for (Header*& list : pool.free_) {
      while (list != nullptr) ::operator delete(std::exchange(list, list->next), std::align_val_t{alignment});
    }
    pool.kept_ = 0;
  }

  // Reuse and rounding up would hide overruns and stale pointers from AddressSanitizer.
#if defined(MASKATTN_ADDRESS_SANITIZER)
  static constexpr bool enabled = false;
#else
  static constexpr bool enabled = true;
#endif

 private:
  struct alignas(alignment) Header {
    const Pool* owner;
    Header* next;
    int size_class;
  };

  static constexpr std::size_t most_kept = std::size_t{1} << 31;

  static constexpr std::size_t capacity(int c) { return static_cast<std::size_t>(4 + c % 4) << (4 + c / 4); }

  static constexpr int size_class(std::size_t bytes) {
    if (bytes <= capacity(0)) return 0;
    const int shift = static_cast<int>(std::bit_width(bytes - 1)) - 3;
    return 4 * (shift - 4) + static_cast<int>((bytes - 1) >> shift) - 3;
  }

  /// The pool itself has no destructor, because a static tensor may be freed after the thread's objects are gone.
  static Pool& local() {
    thread_local Pool pool;
    struct Closer {
      ~Closer() {
        release();
        pool.closed_ = true;
      }
    };
    if (!std::exchange(pool.opened_, true)) {
      thread_local const Closer closer;
    }
    return pool;
  }

  std::array<Header*, 256> free_{};
  std::size_t kept_ = 0;
  bool opened_ = false;
  bool closed_ = false;
};

template <class T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <class U>
  PoolAllocator(const PoolAllocator<U>& /*other*/) {}

  T* allocate(std::size_t n) { return static_cast<T*>(Pool::allocate(n * sizeof(T))); }
  void deallocate(T* data, std::size_t /*n*/) noexcept { Pool::deallocate(data); }
  friend bool operator==(PoolAllocator /*a*/, PoolAllocator /*b*/) { return true; }
};

template <class T>
using PoolVector = std::vector<T, PoolAllocator<T>>;

template <class T, class... Args>
std::shared_ptr<T> make_pooled(Args&&... args) {
  return std::allocate_shared<T>(PoolAllocator<T>{}, std::forward<Args>(args)...);
}

/// Uninitialised numbers from the pool, with one owner.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(std::ptrdiff_t count) : data_(PoolAllocator<T>{}.allocate(static_cast<std::size_t>(count))) {}

  T* get() const { return data_.get(); }
  T& operator[](std::ptrdiff_t i) const { return data_.get()[i]; }

 private:
  struct Free {
    void operator()(T* data) const noexcept { Pool::deallocate(data); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace detail

/// Gives back the memory that the calling thread keeps for reuse (at most 2 GiB). A thread's end does the same.
inline void release_cached_memory() noexcept { detail::Pool::release(); }

}  // namespace maskattn
