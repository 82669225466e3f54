// Host memory that each thread reuses, so that a steady training step never calls malloc.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "maskattn/core/attributes.hpp"

namespace maskattn {

class Reservation;

namespace detail {

/// Free lists of 64-byte-aligned blocks, four sizes to each doubling. Last in is first out, so a block comes back warm.
class Pool {
 public:
  static constexpr std::size_t alignment = 64;
  static constexpr int size_classes = 256;

  /// For each class, how many blocks of at least that size are in use, and the most there have been.
  struct Census {
    std::array<int, size_classes> now{};
    std::array<int, size_classes> most{};

    void count(int size_class, int change) {
      for (int c = 0; c <= size_class; ++c) most[c] = std::max(most[c], now[c] += change);
    }
  };

  /// What a pool shares with its reservations, which other threads may read or destroy, even after this one has ended.
  struct Tally {
    std::atomic<int> reservations = 0;
    std::atomic<std::size_t> created = 0;  ///< Blocks, from the system.
  };

  static void* allocate(std::size_t bytes) {
    Pool& pool = local();
    const int wanted = size_class(bytes);
    Header* block = pool.take(wanted);
    if (block == nullptr) {
      pool.drop_outgrown(wanted);
      block = pool.create(wanted, enabled ? capacity(wanted) : bytes);
    }
    block->counted_as = pool.census_ != nullptr ? wanted : -1;
    if (pool.census_ != nullptr) pool.census_->count(wanted, 1);
    return block + 1;
  }

  /// A block that another thread made goes back to the system, or a consumer would hoard its producer's blocks.
  static void deallocate(void* data) noexcept {
    Pool& pool = local();
    Header* block = static_cast<Header*>(data) - 1;
    if (pool.census_ != nullptr) pool.census_->count(block->counted_as, -1);
    const bool may_keep = pool.kept_ + capacity(block->size_class) <= most_kept || pool.has_reservation();
    if (enabled && block->owner == &pool && !pool.closed_ && may_keep) {
      pool.keep(block);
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

  static std::size_t kept_bytes() { return local().kept_; }

  /// Whether a `Reservation` lives on this thread.
  static bool reserved() { return local().has_reservation(); }

  // Reuse and rounding up would hide overruns and stale pointers from AddressSanitizer.
#if defined(MASKATTN_ADDRESS_SANITIZER)
  static constexpr bool enabled = false;
#else
  static constexpr bool enabled = true;
#endif

 private:
  friend class maskattn::Reservation;

  struct alignas(alignment) Header {
    const Pool* owner;
    Header* next;
    int size_class;
    int counted_as;  ///< In a census, or -1.
  };

  static constexpr std::size_t most_kept = std::size_t{1} << 31;
  static constexpr std::size_t large = std::size_t{1} << 18;

  static constexpr std::size_t capacity(int c) { return static_cast<std::size_t>(4 + c % 4) << (4 + c / 4); }

  static constexpr int size_class(std::size_t bytes) {
    if (bytes <= capacity(0)) return 0;
    const int shift = static_cast<int>(std::bit_width(bytes - 1)) - 3;
    return 4 * (shift - 4) + static_cast<int>((bytes - 1) >> shift) - 3;
  }

  bool has_reservation() const { return tally_ != nullptr && tally_->reservations > 0; }

  static std::shared_ptr<Tally> shared_tally() {
    struct Owner {
      std::shared_ptr<Tally> tally = std::make_shared<Tally>();
      ~Owner() { local().tally_ = nullptr; }
    };
    Pool& pool = local();
    thread_local const Owner owner;
    pool.tally_ = owner.tally.get();
    return owner.tally;
  }

  Header* create(int c, std::size_t bytes) {
    if (tally_ != nullptr) ++tally_->created;
    return new (::operator new(sizeof(Header) + bytes, std::align_val_t{alignment})) Header{this, nullptr, c, -1};
  }

  void keep(Header* block) {
    block->next = std::exchange(free_[block->size_class], block);
    kept_ += capacity(block->size_class);
  }

  /// A block up to twice too large will do. Otherwise batches of many sizes would each keep a set of their own.
  Header* take(int wanted) {
    for (int c = wanted; c <= wanted + 4; ++c) {
      if (free_[c] == nullptr) continue;
      kept_ -= capacity(c);
      return std::exchange(free_[c], free_[c]->next);
    }
    return nullptr;
  }

  /// A new large block takes the place of an idle one that is a little smaller. Otherwise each batch that is the
  /// largest so far would leave a whole set behind.
  void drop_outgrown(int wanted) {
    if (capacity(wanted) < large || has_reservation()) return;
    if (Header* block = take(wanted - 4)) ::operator delete(block, std::align_val_t{alignment});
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

  std::array<Header*, size_classes> free_{};
  std::array<int, size_classes> promised_{};  ///< The most blocks that a living reservation has counted.
  std::size_t kept_ = 0;
  Census* census_ = nullptr;
  Tally* tally_ = nullptr;  ///< From the first reservation on.
  bool opened_ = false;
  bool closed_ = false;
};

template <class T>
struct PoolAllocator {
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;  // or libc++ would need movable elements

  PoolAllocator() = default;
  template <class U>
  PoolAllocator(const PoolAllocator<U>& /*other*/) {}

  T* allocate(std::size_t n) { return static_cast<T*>(Pool::allocate(n * sizeof(T))); }
  void deallocate(T* data, std::size_t /*n*/) noexcept { Pool::deallocate(static_cast<void*>(data)); }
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
/// While a `Reservation` lives on the thread, this does nothing.
inline void release_cached_memory() noexcept {
  if (!detail::Pool::reserved()) detail::Pool::release();
}

}  // namespace maskattn
