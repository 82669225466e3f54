// The matrix product.
#pragma once

#include "maskattn/autodiff/var.hpp"

namespace maskattn {
namespace detail {

/// The tensor, copied only if its rows are not evenly spaced.
template <class B>
Tensor<B> as_matrix(const Tensor<B>& x) {
  return x.shape().rank() <= 2 ? x : x.contiguous();
}

/// c = a w, or a w transposed. A parameter's packed copy is used, if w is one.
template <class B, class S = typename B::Scalar>
void multiply_by(MatrixView<S> c, std::type_identity_t<MatrixView<const S>> a, const Var<B>& w, bool transposed,
                 const std::type_identity_t<Epilogue<S>>& epilogue) {
  if (const auto& weights = Access::state(w).weights) return B::product(c, a, weights->packed(transposed), epilogue);
  const MatrixView<const S> b = w.view().matrix();
  B::product(c, a, transposed ? b.transposed() : b, epilogue);
}

/// The gradient of each factor reads the other.
template <class B>
void note_factors(Recorder& recorder, const Var<B>& x, const Var<B>& w) {
  if (x.tracked()) recorder.reads(w.value());
  if (w.tracked()) recorder.reads(x.value());
}

/// The adjoint of y = x w, or of y = x w transposed.
template <class B>
void product_backward(const Tensor<B>& dy, const Var<B>& x, const Var<B>& w, bool transposed) {
  const auto g = dy.view().matrix();
  if (const auto dx = output_for(x); dx.wanted()) multiply_by(dx.view.matrix(), g, w, !transposed, {dx.write});
  if (const auto dw = output_for(w); dw.wanted()) {
    const Tensor<B> input = as_matrix(x.value());
    const auto a = input.view().matrix();
    B::product(dw.view.matrix(), transposed ? g.transposed() : a.transposed(), transposed ? a : g, {dw.write});
  }
}

}  // namespace detail

/// [..., n] times [n, m] gives [..., m]. As in NumPy, [..., n] times a vector [n] gives [...].
template <TensorExpression A, TensorExpression C>
detail::VarOf<A> matmul(const A& left, const C& right) {
  using B = detail::BackendOf<A>;
  const Var<B> x = left;
  const Var<B> w = right;
  const bool vector = w.shape().rank() == 1;  // which is stored as one row
  detail::require(x.shape().rank() >= 1 && (vector || w.shape().rank() == 2) && x.cols() == w.shape()[0],
                  "matmul: shapes ", x.shape(), " and ", w.shape(), " do not fit; it takes [..., n] and [n, m]");
  const Shape matrix{x.rows(), vector ? 1 : w.cols()};
  const auto y =
      Tensor<B>::empty(vector ? Shape(x.shape().sizes().first(x.shape().rank() - 1)) : x.shape().with(-1, w.cols()));
  detail::multiply_by(View(detail::to_write(y).data(), matrix).matrix(), detail::as_matrix(x.value()).view().matrix(),
                      w, vector, {});
  detail::Recorder recorder(x, w);
  detail::note_factors(recorder, x, w);
  return recorder.result("matmul", y, [x, w, matrix, vector](const Tensor<B>& dy) {
    detail::product_backward(dy.reshape(matrix), x, w, vector);
  });
}

}  // namespace maskattn
