// Tensors as `std::span` and mdspan, without a copy. `Tensor::borrow` goes the other way.
#pragma once

#include <array>
#include <concepts>
#include <span>
#include <type_traits>
#include <utility>
#include <version>
#if defined(__cpp_lib_mdspan)
#include <mdspan>
#endif

#include "maskattn/autodiff/guards.hpp"
#include "maskattn/core/foreign_matrix.hpp"

namespace maskattn {
namespace detail {

template <class T>
concept HostNumbers = OnHost<typename std::remove_cvref_t<T>::backend_type>;

template <class T>
using ScalarIn = typename std::remove_cvref_t<T>::Scalar;

/// The view of an argument `T&&`, for a type that cannot keep the numbers alive. It is for writing unless `Element` is
/// const.
template <class Element, class T>
View<Element> lasting_view(std::remove_reference_t<T>& x) {
  static_assert(std::is_lvalue_reference_v<T>, "a span would outlive this temporary tensor; name the tensor first");
  if constexpr (std::is_const_v<Element>) {
    return x.view();
  } else {
    return x.mutable_view();
  }
}

template <class T>
std::span<T> span_of(const View<T>& view) {
  require(view.contiguous(), "as_span: the tensor of shape ", view.shape(), " is not contiguous; use its contiguous()");
  return {view.data(), static_cast<std::size_t>(view.shape().size())};
}

/// The sizes of a view as `Extents`, which may fix some of them and count in a narrow type.
template <class Extents, class T>
Extents extents_of(const View<T>& view) {
  using Size = typename Extents::index_type;
  const Shape& shape = view.shape();
  require(shape.sizes().size() == Extents::rank(), "as_mdspan: shape ", shape, " is not of rank ", Extents::rank());
  require(std::in_range<Size>(Footprint(view).extent), "as_mdspan: the index type is too narrow for shape ", shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::size_t fixed = Extents::static_extent(axis);
    require(fixed == std::dynamic_extent ? std::in_range<Size>(shape[axis]) : std::cmp_equal(fixed, shape[axis]),
            "as_mdspan: axis ", axis, " of shape ", shape, " does not fit the mdspan's extents");
  }
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
    return Extents(static_cast<Size>(shape[Axis])...);
  }(std::make_index_sequence<Extents::rank()>());
}

/// A layout that takes strides gets the view's. Any other has its own, and the view must have the same.
template <class Mapping, class T>
Mapping mapping_of(const View<T>& view) {
  using Extents = typename Mapping::extents_type;
  const Shape& shape = view.shape();
  const auto extents = extents_of<Extents>(view);
  const auto strides = exported_strides(view);
  if constexpr (Extents::rank() == 0) {
    return Mapping();
  } else if constexpr (requires(Mapping any) { Mapping(extents, any.strides()); }) {
    decltype(std::declval<Mapping>().strides()) given{};  // each library has its own array type
    for (int axis = 0; axis < shape.rank(); ++axis) {
      require(strides[axis] > 0, "as_mdspan: axis ", axis, " of shape ", shape,
              " is flipped or broadcast, which an mdspan cannot be; use the tensor's contiguous()");
      given[axis] = static_cast<typename Extents::index_type>(strides[axis]);
    }
    return Mapping(extents, given);
  } else {
    const Mapping mapping(extents);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      require(shape.size() == 0 || shape[axis] == 1 || std::cmp_equal(mapping.stride(axis), strides[axis]),
              "as_mdspan: axis ", axis, " of shape ", shape, " has stride ", strides[axis], ", but this layout needs ",
              +mapping.stride(axis), "; use layout_stride");
    }
    return mapping;
  }
}

template <Mdspan M, class T>
M mdspan_of(const View<T>& view) {
  return M(view.data(), mapping_of<typename M::mapping_type>(view));
}

}  // namespace detail

// None of these keeps the numbers alive, so none takes a temporary. After one that is for writing, a tape that reads
// the tensor takes checksums of it, as after `mutable_view`.

/// The numbers of a contiguous `Tensor` or `Var` on the host, in row-major order.
template <detail::HostNumbers T>
auto as_span(T&& x) {
  return detail::span_of(detail::lasting_view<const detail::ScalarIn<T>, T>(x));
}

/// The same, to write to a `Tensor`.
template <detail::HostNumbers T>
auto as_mutable_span(T&& tensor) {
  return detail::span_of(detail::lasting_view<detail::ScalarIn<T>, T>(tensor));
}

/// A `Tensor` or a `Var` as the mdspan type `M` of any library, whose elements are const. Those of a GPU's tensor are
/// for its kernels.
template <Mdspan M, class T>
M as_mdspan(T&& x) {
  static_assert(std::is_const_v<typename M::element_type>, "as_mdspan gives const elements; use as_mutable_mdspan");
  return detail::mdspan_of<M>(detail::lasting_view<const detail::ScalarIn<T>, T>(x));
}

/// The same, to write to a `Tensor`.
template <Mdspan M, class T>
M as_mutable_mdspan(T&& tensor) {
  return detail::mdspan_of<M>(detail::lasting_view<detail::ScalarIn<T>, T>(tensor));
}

#if defined(__cpp_lib_mdspan)
namespace detail {
template <class Element, std::size_t Rank>
using StridedMdspan = std::mdspan<Element, std::dextents<Index, Rank>, std::layout_stride>;
}  // namespace detail

/// A `std::mdspan` with `layout_stride`.
template <std::size_t Rank, class T>
auto as_mdspan(T&& x) {
  return as_mdspan<detail::StridedMdspan<const detail::ScalarIn<T>, Rank>>(std::forward<T>(x));
}

template <std::size_t Rank, class T>
auto as_mutable_mdspan(T&& tensor) {
  return as_mutable_mdspan<detail::StridedMdspan<detail::ScalarIn<T>, Rank>>(std::forward<T>(tensor));
}
#endif

}  // namespace maskattn
