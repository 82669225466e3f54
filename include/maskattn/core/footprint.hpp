// Which elements of memory a view covers, and whether two views have any in common.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <span>

#include "maskattn/core/view.hpp"

namespace maskattn::detail {

/// An axis as a way through memory: up to `steps` steps of `stride` elements.
struct Walk {
  Index stride = 0;
  Index steps = 0;
};

/// The elements of a view, without their type and their order.
struct Footprint {
  const std::byte* lowest = nullptr;
  Index element_bytes = 0;
  Index extent = 0;                   ///< In elements, from the lowest to just past the highest. 0 if there are none.
  std::array<Walk, max_rank> axes{};  ///< All upward.

  template <class T>
  explicit Footprint(const View<T>& view) : element_bytes(sizeof(T)) {
    if (view.shape().size() == 0) return;
    const T* first = view.data();
    extent = 1;
    for (int i = 0; i < max_rank; ++i) {
      axes[i] = {std::abs(view.strides()[i]), view.shape().padded()[i] - 1};
      extent += axes[i].stride * axes[i].steps;
      if (view.strides()[i] < 0) first -= axes[i].stride * axes[i].steps;
    }
    lowest = reinterpret_cast<const std::byte*>(first);
  }

  /// The axes by falling stride.
  std::array<Walk, max_rank> outermost_first() const {
    std::array<Walk, max_rank> sorted = axes;
    std::ranges::sort(sorted, std::greater{}, &Walk::stride);
    return sorted;
  }
};

/// Whether steps along the walks, which come by falling stride, can add up to `distance`. This bounded Diophantine
/// equation is solved by depth-first search. Slices of one array leave at most three choices for each stride.
inline bool can_reach(Index distance, std::span<const Walk> walks) {
  Index furthest = 0;
  Index divisor = 0;
  for (const Walk& walk : walks) {
    furthest += walk.stride * walk.steps;
    divisor = std::gcd(divisor, walk.stride);
  }
  if (distance == 0) return true;
  if (distance < 0 || distance > furthest || distance % divisor != 0) return false;

  const Index stride = walks.front().stride;
  Index steps = 0;
  for (; !walks.empty() && walks.front().stride == stride; walks = walks.subspan(1)) steps += walks.front().steps;
  const Index least = ceil_div(std::max<Index>(distance - (furthest - stride * steps), 0), stride);
  for (Index n = least; n <= std::min(steps, distance / stride); ++n) {
    if (can_reach(distance - n * stride, walks)) return true;
  }
  return false;
}

/// Whether two views of one type share an element. It is exact, so interleaved slices of one buffer do not.
inline bool overlap(const Footprint& a, const Footprint& b) {
  if (a.extent == 0 || b.extent == 0) return false;
  const auto apart =
      static_cast<Index>(reinterpret_cast<std::uintptr_t>(b.lowest) - reinterpret_cast<std::uintptr_t>(a.lowest));
  if (apart >= a.extent * a.element_bytes || -apart >= b.extent * b.element_bytes) return false;
  // They meet if steps up from a's lowest element and down from b's highest cover the distance between the two.
  std::array<Walk, std::size_t{2} * max_rank> both{};
  std::ranges::merge(a.outermost_first(), b.outermost_first(), both.begin(), std::greater{}, &Walk::stride,
                     &Walk::stride);
  return can_reach(apart / a.element_bytes + b.extent - 1, both);
}

/// Whether two indices of a view name the same element.
inline bool overlaps_itself(const Footprint& x) {
  std::array<Walk, max_rank> walks = x.outermost_first();
  // Let the indices first differ on axis i. Then a step or more up that axis is undone by steps on the later ones.
  Index later = 0;
  for (int i = max_rank - 1; i >= 0; --i) {
    const Walk own = walks[i];
    walks[i].steps = own.steps - 1;
    if (own.steps > 0 && can_reach(later - own.stride, std::span(walks).subspan(i))) return true;
    walks[i].steps = 2 * own.steps;  // as a later axis, it may be walked either way
    later += own.stride * own.steps;
  }
  return false;
}

/// Whether two views share an element at different indices, so that writing to one spoils reading the other.
template <class A, class B>
bool aliased(const View<A>& a, const View<B>& b) {
  return !(a.data() == b.data() && same(a.strides(), b.strides())) && overlap(Footprint(a), Footprint(b));
}

}  // namespace maskattn::detail
