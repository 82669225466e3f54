// Arrays of other libraries: how to view one, and whether its numbers may vanish with a temporary.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <ranges>
#include <type_traits>
#include <utility>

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

/// The mdspan of the standard library, Kokkos or libcu++. One whose accessor computes its elements is not memory.
template <class M, class Plain = std::remove_cvref_t<M>>
concept Mdspan = requires(const Plain& m) {
  requires std::same_as<typename Plain::data_handle_type, typename Plain::element_type*>;
  requires std::same_as<typename Plain::reference, typename Plain::element_type&>;
  { m.is_strided() } -> std::convertible_to<bool>;
  m.mapping();
};

/// What `Tensor::borrow` takes besides a `View`. A contiguous range is a `std::span`, a vector or an array.
template <class M>
concept ForeignArray =
    StridedMatrix<M> || Mdspan<M> || (std::ranges::contiguous_range<M> && std::ranges::sized_range<M>);

namespace detail {

template <class M, std::size_t... Axis>
auto view_of_mdspan(const M& m, std::index_sequence<Axis...> /*axes*/) {
  static_assert(M::rank() <= max_rank, "this mdspan has more axes than a tensor can");
  require(m.is_strided(), "Tensor::borrow: the layout of this mdspan has no strides");
  const Shape shape{static_cast<Index>(m.extent(Axis))...};
  Axes strides{};
  ((strides[max_rank - M::rank() + Axis] = static_cast<Index>(m.stride(Axis))), ...);
  // A layout of the user's own need not put the first element at offset 0.
  const auto first = shape.size() == 0 ? 0 : m.mapping()(static_cast<typename M::index_type>(0 * Axis)...);
  return View(m.data_handle() + first, shape, strides);
}

template <ForeignArray M>
auto view_of(M& array) {
  if constexpr (StridedMatrix<M>) {
    return View(array.data(), Shape{array.rows(), array.cols()}, {array.rowStride(), array.colStride()});
  } else if constexpr (Mdspan<M>) {
    return view_of_mdspan(array, std::make_index_sequence<M::rank()>());
  } else {
    return View(std::ranges::data(array), Shape{std::ssize(array)});
  }
}

/// A view's strides for another library, from its first axis on. A stride that no step is taken along is 0 in a view,
/// which others refuse or take for a broadcast. It gets the value that it would have in a row-major array.
template <class T>
std::array<Index, max_rank> exported_strides(const View<T>& view) {
  const Shape& shape = view.shape();
  std::array<Index, max_rank> strides{};
  Index row_major = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const bool unused = shape[axis] == 1 || shape.size() == 0;
    strides[axis] = unused ? row_major : view.strides()[shape.slot(axis)];
    row_major = strides[axis] * std::max<Index>(shape[axis], 1);
  }
  return strides;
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
concept OwningMatrix = !std::derived_from<M, KeepsAlive> &&
                       (!std::is_trivially_destructible_v<M> || requires(M& m) { m.conservativeResize(0, 0); });

/// A vector or an array, as opposed to a span.
template <class M>
concept OwningRange = !StridedMatrix<M> && std::ranges::range<M> && !std::ranges::borrowed_range<M>;

/// An argument `M&&` that is a temporary with numbers of its own, or an unnamed part of a matrix. The type of a part
/// does not tell whether the matrix has a name.
template <class M>
concept MayVanish = !std::is_lvalue_reference_v<M> && (OwningMatrix<WholeOf<M>> || OwningRange<M>);

}  // namespace detail
}  // namespace maskattn
