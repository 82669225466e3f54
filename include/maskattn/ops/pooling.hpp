// One row for each sequence of a packed batch: the sum, mean or maximum of its rows, or its first or last.
#pragma once

#include <algorithm>
#include <span>

#include "maskattn/autodiff/copies.hpp"
#include "maskattn/expr/logic.hpp"
#include "maskattn/ops/embedding.hpp"

namespace maskattn {
namespace detail {

/// A batch whose rows are to be pooled.
template <Backend B>
struct Pooled {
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

  /// Zeros for an empty sequence. The statements are the plain twin of a backend's own `pool`.
  template <Reduce R>
  Tensor<B> reduced(const Tensor<B>& rows) const {
    auto y = Tensor<B>::empty({sequences.count(), x.cols()});
    if constexpr (requires { B::pool; }) {
      B::pool(to_write(y).matrix(), in_rows(rows).view().matrix(), sequences, R);
    } else {
      y.assign(0);
      Copies<B> copies;
      for (Index i = 0; i < sequences.count(); ++i) {
        copies.add(y.slice(0, i, 1), rows.slice(0, sequences.offset(i), sequences.length(i)));
      }
      copies.template run<R>();
    }
    return y;
  }

  /// Each sequence's row of `y`, once for each of its own.
  Tensor<B> spread(const Tensor<B>& y) const {
    const Scratch<Token> owners(x.rows());
    for (Token i = 0; i < sequences.count(); ++i) std::fill_n(&owners[sequences.offset(i)], sequences.length(i), i);
    return looked_up(y, {{owners.get(), {x.rows(), 1}}, 0}, x.shape());
  }

  Var<B> sum() const {
    return Recorder(x).result("sum_pool", reduced<Reduce::sum>(x.value()),
                              [*this](const Tensor<B>& dy) { gradient_of(x)->absorb(spread(dy)); });
  }

  Var<B> max() const {
    refuse_empty();
    const Tensor<B> y = reduced<Reduce::max>(x.value());
    return Recorder(x).reads(x.value()).result("max_pool", y, [*this, y](const Tensor<B>& dy) {
      Tensor<B> chosen = spread(y);
      chosen.assign(x.value() == chosen);
      chosen *= spread(dy / reduced<Reduce::sum>(chosen));
      gradient_of(x)->absorb(chosen);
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
