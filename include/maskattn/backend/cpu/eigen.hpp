// Tensors as Eigen matrices, without a copy. `Tensor::borrow` goes the other way.
#pragma once

#include <concepts>
#include <type_traits>

#include "maskattn/backend/cpu/cpu.hpp"

namespace maskattn {
namespace detail {

template <class T>
concept OnCpu = std::derived_from<typename T::backend_type, Cpu<typename T::Scalar>>;

template <class T>
auto eigen_map(MatrixView<T> m) {
  using Matrix = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using Map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>, Eigen::Unaligned, Strides>;
  return Map(m.data, m.rows, m.cols, Strides(m.row_stride, m.col_stride));
}

}  // namespace detail

/// A read-only `Eigen::Map` of a `Tensor` or a `Var`, whose last axis gives the columns. It does not keep them alive.
template <detail::OnCpu T>
auto as_eigen(const T& x) {
  return detail::eigen_map(x.view().matrix());
}

/// The same, to write to a `Tensor`.
template <detail::OnCpu T>
auto as_mutable_eigen(T& tensor) {
  return detail::eigen_map(tensor.mutable_view().matrix());
}

}  // namespace maskattn
