// The masks that have no parameters.
#pragma once

#include "maskattn/expr/functions.hpp"
#include "maskattn/expr/logic.hpp"
#include "maskattn/mask/positions.hpp"

namespace maskattn {

/// A formula over `pos::` and `per_` leaves. Its value weighs exp(score), so it must not be negative.
template <class M>
concept MaskExpression = Expression<M> && M::kind.domain == detail::Domain::mask;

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
constexpr auto band(Index radius) { return abs(pos::offset) <= radius; }

}  // namespace mask
}  // namespace maskattn
