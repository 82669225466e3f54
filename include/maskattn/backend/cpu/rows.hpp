// Vectorised loops over a contiguous row.
#pragma once

#include "maskattn/backend/cpu/parallel.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Calls `body(col, count)` for each packet of a row. `count` is a constant for all but the last.
template <class S, class Body>
MASKATTN_INLINE void for_each_packet(Index cols, const Body& body) {
  constexpr Index width = Lanes<S>::width;
  Index col = 0;
  for (; col + width <= cols; col += width) body(col, width);
  if (col < cols) body(col, cols - col);
}

/// `x` with `filler` in the lanes from `count` on.
template <class S>
MASKATTN_INLINE Lanes<S> only_first(Index count, Lanes<S> x, S filler = 0) {
  return count >= Lanes<S>::width ? x : select(Lanes<S>::first(count), x, Lanes<S>(filler));
}

/// to = scale * from
template <class S>
MASKATTN_INLINE void scale_row(S* to, const S* from, S scale, Index cols) {
  using L = Lanes<S>;
  for_each_packet<S>(cols, [=](Index c, Index n) { (L::load(from + c, n) * L(scale)).store(to + c, n); });
}

/// to += scale * from
template <class S>
MASKATTN_INLINE void add_row(S* to, const S* from, S scale, Index cols) {
  using L = Lanes<S>;
  for_each_packet<S>(
      cols, [=](Index c, Index n) { mul_add(L::load(from + c, n), L(scale), L::load(to + c, n)).store(to + c, n); });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
