// One row for each sequence of a packed batch: the sum, mean or maximum of its rows, or its first or last.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "maskattn/expr/logic.hpp"
#include "maskattn/ops/embedding.hpp"

namespace maskattn {
namespace detail {

/// A batch whose rows are to be pooled.
template <Backend B>
struct Pooled {
  using Scalar = typename B::Scalar;
  /// Whether a tensor has all rows of each sequence, or one.
  enum class Extent { rows, own };

  Var<B> x;
  Sequences sequences;
  const char* operation;

  Pooled(Var<B> rows, const Sequences& given, const char* name) : x(std::move(rows)), operation(name) {
    require(x.shape().rank() == 2, name, ": the input has shape ", x.shape(), ", not [rows, columns]");
    sequences = given.over(x.rows(), name);
  }

  void refuse_empty() const {
    for (Index i = 0; i < sequences.count(); ++i) {
      require(sequences.length(i) > 0, operation, ": sequence ", i, " is empty, so it has no row to choose");
    }
  }

  /// Runs the statement `to (+)= formula(rows, own)` on each sequence. `rows(t)` gives the sequence's rows of a tensor
  /// like x, and `own(t)` its one row of a tensor like the result. Sequences of one length need only one statement.
  template <Reduce R = Reduce::sum, class Formula>
  void for_each(const Output<Scalar>& to, Extent extent, const Formula& formula) const {
    const bool uniform = sequences.count() * sequences.longest() == x.rows();
    const Index together = uniform ? sequences.count() : 1;
    const auto make = [&](Index i) {
      const auto part = [&]<class T>(const View<T>& all, Extent kind) {
        const Index first = kind == Extent::rows ? sequences.offset(i) : i;
        const Index length = kind == Extent::rows ? sequences.length(i) : 1;
        const Index step = all.row_stride();
        return View<T>(all.data() + first * step, Shape{together, length, x.cols()},
                       {length * step, step, all.col_stride()});
      };
      using Leaf = BoundTensor<Scalar, Tensor<B>::kind>;
      const auto tree = formula([&](const Tensor<B>& t) { return Leaf{part(t.view(), Extent::rows)}; },
                                [&](const Tensor<B>& t) { return Leaf{part(t.view(), Extent::own)}; });
      return Statement<Scalar, decltype(tree)>{
          {part(to.view, extent), to.write}, {together, sequences.length(i), x.cols()}, tree};
    };
    PoolVector<decltype(make(0))> statements;
    statements.reserve(uniform ? 1 : sequences.count());
    for (Index i = 0; i < sequences.count(); i += together) statements.push_back(make(i));
    B::template evaluate_all<R>(std::span(std::as_const(statements)));
  }

  Var<B> sum() const {
    const auto y = Tensor<B>::zeros({sequences.count(), x.cols()});
    for_each({to_write(y)}, Extent::own, [&](auto rows, auto /*own*/) { return rows(x.value()); });
    return Recorder(x).with_any_strides().result("sum_pool", y, [*this](const Tensor<B>& dy) {
      for_each(gradient_of(x)->output(), Extent::rows, [&](auto /*rows*/, auto own) { return own(dy); });
    });
  }

  Var<B> max() const {
    refuse_empty();
    const auto y = Tensor<B>::empty({sequences.count(), x.cols()});
    for_each<Reduce::max>({to_write(y)}, Extent::own, [&](auto rows, auto /*own*/) { return rows(x.value()); });
    return Recorder(x).reads(x.value()).result("max_pool", y, [*this, y](const Tensor<B>& dy) {
      const auto chosen = [&](auto rows, auto own) { return node<op::Equal>(rows(x.value()), own(y)); };
      auto share = Tensor<B>::empty(y.shape());
      for_each({to_write(share)}, Extent::own, chosen);
      share.assign(dy / share);
      for_each(gradient_of(x)->output(), Extent::rows,
               [&](auto rows, auto own) { return node<op::Multiply>(chosen(rows, own), own(share)); });
    });
  }

  Var<B> end_row(bool last) const {
    refuse_empty();
    PoolVector<Token> rows(sequences.count());
    for (Index i = 0; i < sequences.count(); ++i) {
      rows[i] = static_cast<Token>(last ? sequences.offset(i + 1) - 1 : sequences.offset(i));
    }
    return embedding(x, rows);
  }
};

}  // namespace detail

// Each maps [rows, columns] to [sequences, columns]. By default all rows are one sequence.

/// Zeros for an empty sequence.
template <TensorExpression E, class B = detail::BackendOf<E>>
Var<B> sum_pool(const E& e, const Sequences& sequences = {}) {
  return detail::Pooled<B>(e, sequences, "sum_pool").sum();
}

/// Zeros for an empty sequence.
template <TensorExpression E, class B = detail::BackendOf<E>>
Var<B> mean_pool(const E& e, const Sequences& sequences = {}) {
  const detail::Pooled<B> batch(e, sequences, "mean_pool");
  detail::PoolVector<typename B::Scalar> lengths(batch.sequences.count());
  for (Index i = 0; i < std::ssize(lengths); ++i) lengths[i] = std::max<Index>(batch.sequences.length(i), 1);
  return batch.sum() / Tensor<B>({std::ssize(lengths), 1}, lengths);
}

/// Column by column. Rows that tie share the gradient equally.
template <TensorExpression E, class B = detail::BackendOf<E>>
Var<B> max_pool(const E& e, const Sequences& sequences = {}) {
  return detail::Pooled<B>(e, sequences, "max_pool").max();
}

template <TensorExpression E, class B = detail::BackendOf<E>>
Var<B> first_pool(const E& e, const Sequences& sequences = {}) {
  return detail::Pooled<B>(e, sequences, "first_pool").end_row(false);
}

template <TensorExpression E, class B = detail::BackendOf<E>>
Var<B> last_pool(const E& e, const Sequences& sequences = {}) {
  return detail::Pooled<B>(e, sequences, "last_pool").end_row(true);
}

}  // namespace maskattn
