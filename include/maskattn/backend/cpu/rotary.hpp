// Rotary positions in one pass over each row.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "maskattn/backend/cpu/rows.hpp"

namespace maskattn::detail {
inline namespace MASKATTN_ISA {

/// Turns a packet of adjacent pairs. The first half of the lanes of `cosines` and `sines` are theirs.
template <class L, int... I>
MASKATTN_INLINE L turn_adjacent(L x, L cosines, L sines, std::integer_sequence<int, I...> /*lanes*/) {
  const auto twice = [](L a) { return std::bit_cast<L>(__builtin_shufflevector(a.vector(), a.vector(), (I / 2)...)); };
  const auto across =
      std::bit_cast<L>(__builtin_shufflevector((-x).vector(), x.vector(), (I % 2 == 0 ? I + 1 : I - 1 + L::width)...));
  return mul_add(x, twice(cosines), across * twice(sines));
}

template <class S>
MASKATTN_FLATTEN void turn_head(S* y, const S* x, const S* cosines, const S* sines, const Rotation<S>& rotation) {
  using L = Lanes<S>;
  const Index pairs = rotation.cosines.cols;
  const L direction(rotation.direction);
  if (rotation.adjacent) {
    for_each_packet<S>(2 * pairs, [=](Index c, Index n) {
      const Index left = pairs - c / 2;
      turn_adjacent(L::load(x + c, n), L::load(cosines + c / 2, left), direction * L::load(sines + c / 2, left),
                    std::make_integer_sequence<int, L::width>{})
          .store(y + c, n);
    });
  } else {
    for_each_packet<S>(pairs, [=](Index c, Index n) {
      const L a = L::load(x + c, n);
      const L b = L::load(x + pairs + c, n);
      const L cosine = L::load(cosines + c, n);
      const L sine = direction * L::load(sines + c, n);
      mul_add(a, cosine, -b * sine).store(y + c, n);
      mul_add(b, cosine, a * sine).store(y + pairs + c, n);
    });
  }
}

/// x and y are contiguous, as [any, positions, heads, width].
template <class S>
void turn_pairs(const View<S>& y, const View<const S>& x, const Rotation<S>& rotation) {
  const Index positions = x.shape()[1];
  const Index heads = x.shape()[2];
  const Index width = x.shape()[3];
  const Index turned = 2 * rotation.cosines.cols;
  parallel_for(x.shape()[0] * positions, heads * width * element_cost, [&](Index row) {
    const Index t = rotation.cosines.rows == 1 ? 0 : row % positions;
    for (Index first = row * heads * width; first < (row + 1) * heads * width; first += width) {
      turn_head(y.data() + first, x.data() + first, rotation.cosines.row(t), rotation.sines.row(t), rotation);
      if (turned < width) std::copy_n(x.data() + first + turned, width - turned, y.data() + first + turned);
    }
  });
}

}  // namespace MASKATTN_ISA
}  // namespace maskattn::detail
