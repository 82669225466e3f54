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
/// It serves the thread that made it, though any thread may read or destroy it. The memory of a result that another
/// thread destroys does not come back, which shows in `overruns`.
class Reservation {
 public:
  /// Calls `rehearse` twice, and then holds enough for the same work at that or any smaller size.
  template <std::invocable F>
  explicit Reservation(const F& rehearse) {
    detail::Pool& pool = detail::Pool::local();
    detail::require(pool.census_ == nullptr, "Reservation: a rehearsal cannot make another reservation");
    const std::size_t created = tally_->created;
    rehearse();  // creates what lasts, such as packed weights
    detail::Pool::Census census;
    {
      const std::unique_ptr<detail::Pool, StopCounting> counting(&pool);
      pool.census_ = &census;
      rehearse();
    }
    stock(pool, census);
    created_before_ = tally_->created = created;  // none of this is an overrun of an earlier reservation
  }

  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  /// How much is set aside.
  std::size_t bytes() const { return bytes_; }

  /// How often that was not enough. The work then allocates, and goes on.
  std::size_t overruns() const { return tally_->created - created_before_; }

 private:
  struct StopCounting {
    void operator()(detail::Pool* pool) const { pool->census_ = nullptr; }
  };
  struct Leave {
    std::shared_ptr<detail::Pool::Tally> owner;
    void operator()(detail::Pool::Tally* tally) const { --tally->reservations; }
  };
  using Entered = std::unique_ptr<detail::Pool::Tally, Leave>;

  static Entered enter() {
    const std::shared_ptr<detail::Pool::Tally> tally = detail::Pool::shared_tally();
    if (tally->reservations++ == 0) detail::Pool::local().promised_ = {};
    return {tally.get(), Leave{tally}};
  }

  /// In a smaller run any block may shrink into any lower class, so each class gets as many as were ever in use at or
  /// above it. The spare ones are for an earlier result that the caller still holds, with its handles. Reservations on
  /// one thread share the stock, as their work takes turns.
  void stock(detail::Pool& pool, const detail::Pool::Census& census) {
    using detail::Pool;
    auto& promised = pool.promised_;
    std::ranges::transform(promised, census.most, promised.begin(), std::ranges::max);
    for (int c = 0; Pool::enabled && promised[c] > 0; ++c) {
      const std::size_t size = Pool::capacity(c);
      int missing = promised[c] + tally_->reservations * (size <= 1024 ? 16 : 1);
      bytes_ += static_cast<std::size_t>(missing) * size;
      for (const Pool::Header* block = pool.free_[c]; block != nullptr; block = block->next) --missing;
      for (; missing > 0; --missing) pool.keep(pool.create(c, size));
      // The system maps a page only when it is first written to.
      for (Pool::Header* block = pool.free_[c]; block != nullptr; block = block->next) {
        std::fill_n(reinterpret_cast<std::byte*>(block + 1), size, std::byte{});
      }
    }
  }

  Entered tally_ = enter();
  std::size_t bytes_ = 0;
  std::size_t created_before_ = 0;
};

}  // namespace maskattn
