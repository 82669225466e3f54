// Tensors as Eigen matrices, without a copy. `Tensor::borrow` goes the other way.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "maskattn/backend/cpu/cpu.hpp"

namespace maskattn::detail {

template <class T>
concept OnCpu = std::derived_from<typename T::backend_type, Cpu<typename T::Scalar>>;

template <class T>
using RowMajor = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
using PlainMap = Eigen::Map<std::conditional_t<std::is_const_v<T>, const RowMajor<T>, RowMajor<T>>, Eigen::Unaligned,
                            Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

template <class T>
class SharedMap;

}  // namespace maskattn::detail

namespace Eigen::internal {

template <class T>
struct traits<maskattn::detail::SharedMap<T>> : traits<maskattn::detail::PlainMap<T>> {};

template <class T>
struct evaluator<maskattn::detail::SharedMap<T>> : evaluator<maskattn::detail::PlainMap<T>> {
  using XprType = maskattn::detail::SharedMap<T>;
  explicit evaluator(const XprType& map) : evaluator<maskattn::detail::PlainMap<T>>(map) {}
};

}  // namespace Eigen::internal

namespace maskattn {
namespace detail {

/// An `Eigen::Map` that keeps its tensor's memory alive. It is an expression type of its own, and not derived from
/// `Map`, so that a block or a formula of it holds a whole copy and does the same.
template <class T>
class SharedMap : public Eigen::MapBase<SharedMap<T>>, public KeepsAlive {
 public:
  using Base = Eigen::MapBase<SharedMap>;
  EIGEN_DENSE_PUBLIC_INTERFACE(SharedMap)

  explicit SharedMap(const SharedView<T>& view) : SharedMap(view.matrix(), view) {}
  SharedMap(const SharedMap&) = default;

  // As with any map, assignment writes the numbers.
  using Base::operator=;
  SharedMap& operator=(const SharedMap& other) {
    if (this != &other) Base::operator=(other);
    return *this;
  }

  // NOLINTBEGIN(readability-identifier-naming): Eigen's names
  Index innerStride() const { return col_stride_; }
  Index outerStride() const { return row_stride_; }
  // NOLINTEND(readability-identifier-naming)

  operator PlainMap<T>() const {
    return {const_cast<T*>(this->data()), this->rows(), this->cols(), {row_stride_, col_stride_}};
  }

 private:
  SharedMap(const MatrixView<T>& m, const KeepsAlive& owner)
      : Base(m.data, m.rows, m.cols), KeepsAlive(owner), row_stride_(m.row_stride), col_stride_(m.col_stride) {}

  Index row_stride_;
  Index col_stride_;
};

}  // namespace detail

/// A read-only Eigen map of a `Tensor` or a `Var`, whose last axis gives the columns. It keeps their numbers alive.
template <detail::OnCpu T>
auto as_eigen(T x) {
  return detail::SharedMap<const typename T::Scalar>(std::move(x).view());
}

/// The same, to write to a `Tensor`.
template <detail::OnCpu T>
  requires(!std::is_const_v<T>)
auto as_mutable_eigen(T& tensor) {
  return detail::SharedMap<typename T::Scalar>(T(tensor).mutable_view());
}

}  // namespace maskattn
