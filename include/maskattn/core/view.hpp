// Strided windows on memory that someone else owns: all that a kernel sees of a tensor.
#pragma once

#include <algorithm>
#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "maskattn/core/attributes.hpp"
#include "maskattn/core/shape.hpp"

namespace maskattn {

/// A matrix with any strides, counted in elements.
template <class T>
struct MatrixView {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  constexpr T* row(Index r) const { return data + r * row_stride; }
  constexpr T& operator()(Index r, Index c) const { return data[r * row_stride + c * col_stride]; }

  constexpr MatrixView transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  constexpr MatrixView block(Index r, Index c, Index height, Index width) const {
    return {data + r * row_stride + c * col_stride, height, width, row_stride, col_stride};
  }

  template <std::same_as<const T> Const>
  constexpr operator MatrixView<Const>() const {
    return {data, rows, cols, row_stride, col_stride};
  }
};

template <class T>
struct SharedView;

/// Up to six axes with any strides. An axis of size one has stride zero, so a view broadcasts as it is.
template <class T>
class View {
 public:
  constexpr View() = default;

  /// Contiguous and row-major.
  constexpr View(T* data, const Shape& shape) : View(data, shape, row_major(shape)) {}

  /// With one stride per axis, counted in elements.
  View(T* data, const Shape& shape, std::initializer_list<Index> strides) : View(data, shape, padded(shape, strides)) {}

  constexpr View(T* data, const Shape& shape, const Axes& strides) : data_(data), shape_(shape), strides_(strides) {
    MASKATTN_UNROLL for (int i = 0; i < max_rank; ++i) {
      if (shape.padded()[i] == 1) strides_[i] = 0;
    }
  }

  template <class Mutable>
    requires std::same_as<const Mutable, T>
  constexpr View(const View<Mutable>& view) : data_(view.data()), shape_(view.shape()), strides_(view.strides()) {}

  template <class U>
  View(SharedView<U>&& /*view*/) {
    static_assert(!std::same_as<U, U>, "a View would outlive this temporary tensor; name the tensor, or use auto");
  }
  template <class U>
  View& operator=(SharedView<U>&& view) {
    *this = View(std::move(view));
    return *this;
  }

  constexpr T* data() const { return data_; }
  constexpr const Shape& shape() const { return shape_; }
  constexpr const Axes& strides() const { return strides_; }

  /// The element at these coordinates, which belong to the last N axes. It checks nothing.
  template <std::size_t N>
  constexpr T& operator[](const std::array<Index, N>& at) const {
    Index offset = 0;
    MASKATTN_UNROLL for (std::size_t i = 0; i < N; ++i) offset += at[i] * strides_[max_rank - N + i];
    return data_[offset];
  }
  template <std::size_t N>
  constexpr T& operator[](const Index (&at)[N]) const {
    return (*this)[std::to_array(at)];
  }

  constexpr Index row_stride() const { return strides_[detail::row_slot]; }
  constexpr Index col_stride() const { return strides_[detail::col_slot]; }

  constexpr bool contiguous() const {
    return shape_.size() == 0 || detail::same(strides_, View(data_, shape_).strides_);
  }

  /// The last axis as columns and all others as rows. Those must be evenly spaced.
  MatrixView<T> matrix() const {
    detail::require(shape_.rank() <= 2 || contiguous(), "a strided view of shape ", shape_,
                    " is not a matrix; clone() it first");
    const Index between_rows = shape_.rank() == 2 && shape_.rows() > 1 ? row_stride() : shape_.cols();
    return {data_, shape_.rows(), shape_.cols(), between_rows, shape_.cols() > 1 ? col_stride() : 1};
  }

 private:
  static constexpr Axes row_major(const Shape& shape) {
    Axes strides{};
    Index stride = 1;
    MASKATTN_UNROLL for (int axis = max_rank - 1; axis >= 0; --axis) {
      strides[axis] = stride;
      stride *= shape.padded()[axis];
    }
    return strides;
  }

  static Axes padded(const Shape& shape, std::initializer_list<Index> strides) {
    detail::require(std::ssize(strides) == shape.rank(), "View: ", strides.size(), " strides for shape ", shape);
    Axes all{};
    std::ranges::copy(strides, all.end() - shape.rank());
    return all;
  }

  T* data_ = nullptr;
  Shape shape_{};
  Axes strides_{};
};

namespace detail {

class Buffer;

/// The base of a window on a tensor that keeps its memory alive.
struct KeepsAlive {
  std::shared_ptr<Buffer> buffer;
};

}  // namespace detail

/// The view of a temporary tensor. It stays valid for as long as it lives itself.
template <class T>
struct SharedView : View<T>, detail::KeepsAlive {};

}  // namespace maskattn
