// The masks that follow from positions alone. In the pictures, each row is a query and # marks a key that it sees.
#pragma once

#include "maskattn/core/error.hpp"
#include "maskattn/expr/functions.hpp"
#include "maskattn/expr/logic.hpp"
#include "maskattn/mask/positions.hpp"

namespace maskattn {

/// A formula over `pos::` and `per_` leaves. Its value weighs exp(score), so it must not be negative.
template <class M>
concept MaskExpression = Expression<M> && M::kind.domain == detail::Domain::mask;

namespace detail {

/// `require` for a mask's argument, which may be a compile-time constant.
constexpr void require_at_least(Index least, Index value, const char* argument) {
  if (value < least) fail(argument, " is ", value, ", but must be at least ", least);
}

}  // namespace detail

namespace mask {

/// Every key: plain self-attention.
inline constexpr Position<detail::Everywhere> full;

/// The query's own position only: a feed-forward layer.
///
///     # . .
///     . # .
///     . . #
inline constexpr auto diagonal = pos::key == pos::query;

/// No key after the query.
///
///     # . .
///     # # .
///     # # #
inline constexpr auto causal = pos::key <= pos::query;

/// Keys within `radius` of the query. SMAN (Fan et al. 2021) uses 4.
///
///     # # . .
///     # # # .     radius 1
///     . # # #
///     . . # #
constexpr auto band(Index radius) {
  detail::require_at_least(0, radius, "mask::band: the radius");
  return abs(pos::offset) <= radius;
}

/// A band of radius T / 2, for T keys. In causal attention T is t + 1.
///
///     # # # . .
///     # # # # .
///     # # # # #
///     . # # # #
///     . . # # #
inline constexpr auto half_length = 2 * abs(pos::offset) <= pos::length;

/// A band of radius sqrt(T) / 2. It compares squares, which are exact where a vectorised root need not be.
///
///     # # . .
///     # # # .
///     . # # #
///     . . # #
inline constexpr auto root_length = square(2 * pos::offset) <= pos::length;

/// The last `size` keys, counting the query's own.
///
///     # . . .
///     # # . .     size 2
///     . # # .
///     . . # #
constexpr auto sliding_window(Index size) {
  detail::require_at_least(1, size, "mask::sliding_window: the size");
  return pos::offset >= 0 && pos::offset < size;
}

/// The query's own position, and `radius` keys to each side of it that lie `step` apart.
///
///     # . # . .
///     . # . # .
///     # . # . #     radius 1, step 2
///     . # . # .
///     . . # . #
constexpr auto dilated(Index radius, Index step) {
  detail::require_at_least(0, radius, "mask::dilated: the radius");
  detail::require_at_least(1, step, "mask::dilated: the step");
  const double reach = static_cast<double>(radius) * static_cast<double>(step);
  return abs(pos::offset) <= reach && pos::offset % step == 0;
}

/// Causal, but every query sees the first `length` keys. `AttentionOptions::causal` would hide them again.
///
///     # # . .
///     # # . .     length 2
///     # # # .
///     # # # #
constexpr auto prefix_lm(Index length) {
  detail::require_at_least(0, length, "mask::prefix_lm: the length");
  return pos::key < length || causal;
}

/// A band, and the first `count` tokens see all and are seen by all.
///
///     # # # # #
///     # # # . .
///     # # # # .     count 1, radius 1
///     # . # # #
///     # . . # #
constexpr auto global_window(Index count, Index radius) {
  detail::require_at_least(0, count, "mask::global_window: the count");
  detail::require_at_least(0, radius, "mask::global_window: the radius");
  return pos::query < count || pos::key < count || band(radius);
}

}  // namespace mask
}  // namespace maskattn
