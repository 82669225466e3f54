// Matrices of other libraries: how to view one, and whether its numbers may vanish with a temporary.
#pragma once

#include <concepts>
#include <type_traits>

#include "maskattn/core/view.hpp"

namespace maskattn {

/// An Eigen matrix, array, map or block, in either storage order. Naming no Eigen type keeps Eigen out of core/.
template <class M>
concept StridedMatrix = requires(M& m) {
  requires std::is_pointer_v<decltype(m.data())>;
  { m.rows() } -> std::convertible_to<Index>;
  { m.cols() } -> std::convertible_to<Index>;
  { m.rowStride() } -> std::convertible_to<Index>;
  { m.colStride() } -> std::convertible_to<Index>;
};

namespace detail {

template <StridedMatrix M>
auto view_of(M& matrix) {
  return View(matrix.data(), Shape{matrix.rows(), matrix.cols()}, {matrix.rowStride(), matrix.colStride()});
}

/// The matrix or the map that a block or a transpose is taken from.
template <class M>
const auto& whole_of(const M& part) {
  if constexpr (requires { part.nestedExpression(); }) {
    return whole_of(part.nestedExpression());
  } else {
    return part;
  }
}

template <class M>
using WholeOf = std::remove_cvref_t<decltype(whole_of(std::declval<M&>()))>;

/// A matrix, as opposed to a map. One of a fixed size has no destructor.
template <class M>
concept OwnsNumbers = !std::derived_from<M, KeepsAlive> &&
                      (!std::is_trivially_destructible_v<M> || requires(M& m) { m.conservativeResize(0, 0); });

/// An argument `M&&` that is a temporary matrix, or an unnamed part of a matrix. The type of a part does not tell
/// whether the matrix has a name.
template <class M>
concept MayVanish = !std::is_lvalue_reference_v<M> && OwnsNumbers<WholeOf<M>>;

}  // namespace detail
}  // namespace maskattn
