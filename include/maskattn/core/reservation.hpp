// Bounded latency: memory set aside beforehand, and no other threads to wait for.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>

#include "maskattn/core/error.hpp"
#include "maskattn/core/pool.hpp"

namespace maskattn {

/// While it lives, inference on the CPU stays on this thread, and neither allocates nor locks.
///
///     const Reservation reserved([&] { model({}, longest_input); });
///     Var y = model({}, any_shorter_input);
///
/// It belongs to the thread that made it, and results must be destroyed there for their memory to come back.
class Reservation {
 public:
  /// Calls `rehearse` twice, and then holds enough for the same work at that or any smaller size.
  template <std::invocable F>
  explicit Reservation(const F& rehearse) {
    detail::require(pool_->census_ == nullptr, "Reservation: a rehearsal cannot make another reservation");
    const std::size_t created = pool_->created_;
    rehearse();  // creates what lasts, such as packed weights
    detail::Pool::Census census;
    {
      const std::unique_ptr<detail::Pool, StopCounting> counting(pool_.get());
      pool_->census_ = &census;
      rehearse();
    }
    stock(census);
    created_before_ = pool_->created_ = created;  // none of this is an overrun of an earlier reservation
  }

  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  /// How much is set aside.
  std::size_t bytes() const { return bytes_; }

  /// How often that was not enough. The work then allocates, and goes on.
  std::size_t overruns() const { return pool_->created_ - created_before_; }

 private:
  struct StopCounting {
    void operator()(detail::Pool* pool) const { pool->census_ = nullptr; }
  };
  struct Leave {
    void operator()(detail::Pool* pool) const {
      if (--pool->reservations_ == 0) pool->promised_ = {};
    }
  };

  static detail::Pool* enter() {
    ++detail::Pool::local().reservations_;
    return &detail::Pool::local();
  }

  /// In a smaller run any block may shrink into any lower class, so each class gets as many as were ever in use at or
  /// above it. The spare ones are for an earlier result that the caller still holds, with its handles. Reservations on
  /// one thread share the stock, as their work takes turns.
  void stock(const detail::Pool::Census& census) {
    using detail::Pool;
    auto& promised = pool_->promised_;
    std::ranges::transform(promised, census.most, promised.begin(), std::ranges::max);
    for (int c = 0; Pool::enabled && promised[c] > 0; ++c) {
      const std::size_t size = Pool::capacity(c);
      int missing = promised[c] + pool_->reservations_ * (size <= 1024 ? 16 : 1);
      bytes_ += static_cast<std::size_t>(missing) * size;
      for (const Pool::Header* block = pool_->free_[c]; block != nullptr; block = block->next) --missing;
      for (; missing > 0; --missing) pool_->keep(pool_->create(c, size));
      // The system maps a page only when it is first written to.
      for (Pool::Header* block = pool_->free_[c]; block != nullptr; block = block->next) {
        std::fill_n(reinterpret_cast<std::byte*>(block + 1), size, std::byte{});
      }
    }
  }

  std::unique_ptr<detail::Pool, Leave> pool_{enter()};
  std::size_t bytes_ = 0;
  std::size_t created_before_ = 0;
};

}  // namespace maskattn
