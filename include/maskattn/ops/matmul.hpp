// The matrix product, with NumPy's batches, broadcasting and vectors.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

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

/// For a w without batch axes: all the rows of x are one matrix.
template <class B>
Var<B> product_with_matrix(const Var<B>& x, const Var<B>& w, Recorder& recorder) {
  const bool vector = w.shape().rank() == 1;  // which is stored as one row
  const Shape matrix{x.rows(), vector ? 1 : w.cols()};
  const auto y =
      Tensor<B>::empty(vector ? Shape(x.shape().sizes().first(x.shape().rank() - 1)) : x.shape().with(-1, w.cols()));
  multiply_by(View(to_write(y).data(), matrix).matrix(), as_matrix(x.value()).view().matrix(), w, vector, {});
  return recorder.result(
      "matmul", y, [x, w, matrix, vector](const Tensor<B>& dy) { product_backward(dy.reshape(matrix), x, w, vector); });
}

/// x with all six axes, where the batch axes that `kept` lacks have become part of the rows.
template <class B>
Tensor<B> batches_as_rows(const Tensor<B>& x, const Axes& kept) {
  const Axes& sizes = x.shape().padded();
  const auto stays = [&](Index slot) { return kept[slot] != 1 || sizes[slot] == 1; };
  Axes order{};
  Axes folded = sizes;
  auto* next = order.data();
  for (Index slot = 0; slot < row_slot; ++slot) {
    if (stays(slot)) *next++ = slot;
  }
  for (Index slot = 0; slot < max_rank; ++slot) {
    if (slot >= row_slot || !stays(slot)) *next++ = slot;
    if (slot < row_slot && !stays(slot)) folded[row_slot] *= std::exchange(folded[slot], 1);
  }
  const Tensor<B> all = x.broadcast_to(Shape(sizes));
  return folded == sizes ? all : all.permuted(AxisList(order)).reshape(AxisList(folded));
}

/// Adds a' b to the gradient of x. Where x was broadcast, the batches join the product's own sum, so that no gradient
/// is ever stored for each of them.
template <class B>
void add_batched_gradient(const Var<B>& x, const Tensor<B>& a, const Tensor<B>& b) {
  const auto dx = output_for(x);
  if (x.value().size() == 0) return;
  const Tensor<B> left = batches_as_rows(a, x.shape().padded()).transposed();
  const Tensor<B> right = batches_as_rows(b, x.shape().padded());
  B::batched_product({dx, left.view(), right.view()});
}

template <class B>
Var<B> product_of_batches(const Var<B>& x, const Var<B>& w, Recorder& recorder) {
  Axes sizes = x.shape().padded();
  sizes[col_slot] = w.cols();
  for (int slot = 0; slot < row_slot; ++slot) {
    const Index other = w.shape().padded()[slot];
    require(sizes[slot] == other || sizes[slot] == 1 || other == 1, "matmul: the batch axes of shapes ", x.shape(),
            " and ", w.shape(), " do not broadcast");
    if (sizes[slot] == 1) sizes[slot] = other;
  }
  const int rank = std::max(x.shape().rank(), w.shape().rank());
  const Shape whole(std::span<const Index>(sizes).last(rank));
  const bool vector = x.shape().rank() == 1;  // a matrix of one row, whose axis the result drops
  const auto y = Tensor<B>::empty(vector ? Shape(whole.sizes().first(rank - 1)).with(-1, w.cols()) : whole);
  const View<typename B::Scalar> out(to_write(y).data(), whole);
  if (y.size() > 0) B::batched_product({{out}, x.view(), w.view()});

  return recorder.result("matmul", y, [x, w, whole](const Tensor<B>& dy) {
    const Tensor<B> g = dy.reshape(whole);
    if (x.tracked()) add_batched_gradient(x, g.transposed(), w.value().transposed());
    if (w.tracked()) add_batched_gradient(w, x.value(), g);
  });
}

template <class B>
Var<B> matrix_product(const Var<B>& x, const Var<B>& w) {
  const int rank = w.shape().rank();
  require(x.shape().rank() >= 1 && rank >= 1 && x.cols() == w.shape()[rank == 1 ? -1 : -2], "matmul: shapes ",
          x.shape(), " and ", w.shape(), " do not fit; it takes [..., m, k] or [k], and [..., k, n] or [k]");
  Recorder recorder(x, w);
  note_factors(recorder, x, w);
  return rank <= 2 ? product_with_matrix(x, w, recorder) : product_of_batches(x, w, recorder);
}

}  // namespace detail

/// [..., m, k] times [..., k, n] gives [..., m, n], and the leading axes broadcast. As in NumPy, a vector [k] counts as
/// one row on the left and as one column on the right, and the result lacks that axis.
template <TensorExpression A, TensorExpression C>
detail::VarOf<A> matmul(const A& left, const C& right) {
  return detail::matrix_product<detail::BackendOf<A>>(left, right);
}

}  // namespace maskattn
