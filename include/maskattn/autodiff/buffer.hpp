// What all tensors on one piece of memory share: its owner, and the guards of those who will read it again.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "maskattn/core/footprint.hpp"
#include "maskattn/core/pool.hpp"

namespace maskattn::detail {

/// What memory knows of the parameter that it belongs to, or was computed from.
struct ParameterTag {
  std::string name;
  std::atomic<bool> bypassed = false;  ///< A tape has taken its `value()` for a constant.
};

/// A mutex of one byte, for the few instructions that link or unlink a guard.
class SpinLock {
 public:
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> locked_ = false;
};

class Guard;

class Buffer {
 public:
  enum class Kind : std::uint8_t {
    owned,
    borrowed,
    temporary,  ///< Borrowed, and perhaps gone when the call that it was passed to returns.
  };

  explicit Buffer(Kind of_memory, bool has_numbers) : kind(of_memory), written(has_numbers) {}

  /// Whether `check_write` has anything to do.
  bool checks_writes() const { return kind != Kind::owned || guarded(); }

  /// Tells the guards of these elements that `writer`, such as "assign", changes them. Throws if some coincide.
  void check_write(const Footprint& elements, const char* writer);

  /// A pointer for writing leaves the library. From now on only the numbers themselves can tell of a write.
  void expose();

  std::shared_ptr<ParameterTag> parameter;
  const Kind kind;
  bool derived = false;  ///< The numbers are not the parameter's own.
  std::atomic<bool> written;

 private:
  friend Guard;

  bool guarded() const { return guards_.load(std::memory_order_relaxed) != nullptr; }

  std::atomic<bool> exposed_ = false;
  SpinLock lock_;
  std::atomic<Guard*> guards_ = nullptr;  ///< A doubly linked list.
};

/// A buffer that keeps `owner` for as long as it lives.
template <class Owner>
std::shared_ptr<Buffer> make_buffer(Owner owner, bool written) {
  struct Owning : Buffer {
    Owner memory;
    Owning(Owner&& given, bool has_numbers) : Buffer(Kind::owned, has_numbers), memory(std::move(given)) {}
  };
  return make_pooled<Owning>(std::move(owner), written);
}

/// Notices a write to some elements of a buffer, for as long as it lives.
class Guard {
 public:
  using Checksum = std::uint64_t (*)(const Footprint&);

  /// With `distrust`, it compares checksums even if the buffer was never exposed.
  Guard(std::shared_ptr<Buffer> buffer, const Footprint& elements, Checksum checksum, bool distrust)
      : buffer_(std::move(buffer)), elements_(elements), checksum_(checksum) {
    if (distrust || buffer_->exposed_) expected_ = checksum_(elements_);  // outside the lock, which shards share
    const std::scoped_lock lock(buffer_->lock_);
    if (buffer_->exposed_ && !expected_) expected_ = checksum_(elements_);
    next_ = buffer_->guards_.load(std::memory_order_relaxed);
    if (next_ != nullptr) next_->previous_ = this;
    buffer_->guards_.store(this, std::memory_order_relaxed);
  }

  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  ~Guard() {
    const std::scoped_lock lock(buffer_->lock_);
    if (next_ != nullptr) next_->previous_ = previous_;
    if (previous_ != nullptr) {
      previous_->next_ = next_;
    } else {
      buffer_->guards_.store(next_, std::memory_order_relaxed);
    }
  }

  const Buffer& buffer() const { return *buffer_; }

  /// What has changed the elements, or null if they are as they were.
  const char* writer() const {
    std::unique_lock lock(buffer_->lock_);
    if (writer_ != nullptr || !expected_) return writer_;
    const std::uint64_t expected = *expected_;
    lock.unlock();
    return expected == checksum_(elements_) ? nullptr : "a write through a pointer, a view or an Eigen matrix";
  }

 private:
  friend Buffer;

  std::shared_ptr<Buffer> buffer_;
  Footprint elements_;
  Checksum checksum_;
  std::optional<std::uint64_t> expected_;
  const char* writer_ = nullptr;
  Guard* previous_ = nullptr;
  Guard* next_ = nullptr;
};

inline void Buffer::check_write(const Footprint& elements, const char* writer) {
  require(kind == Kind::owned || !overlaps_itself(elements), writer,
          ": the strides of the destination give several of its elements the same memory");
  if (!guarded()) return;  // so that a stream's frame takes no lock
  const std::scoped_lock lock(lock_);
  for (Guard* guard = guards_; guard != nullptr; guard = guard->next_) {
    if (guard->writer_ == nullptr && overlap(guard->elements_, elements)) guard->writer_ = writer;
  }
}

inline void Buffer::expose() {
  if (exposed_) return;
  const std::scoped_lock lock(lock_);
  for (Guard* guard = guards_; guard != nullptr; guard = guard->next_) {
    if (!guard->expected_) guard->expected_ = guard->checksum_(guard->elements_);
  }
  exposed_ = true;
}

}  // namespace maskattn::detail
