// Dropout on packed rows.
#pragma once

#include "maskattn/autodiff/var.hpp"

namespace maskattn {
namespace detail {

inline void check(const Dropout& pattern, const char* operation) {
  require(pattern.rate >= 0 && pattern.rate < 1, operation, ": the dropout rate is ", pattern.rate,
          ", but must be at least 0 and below 1");
}

template <class B>
Tensor<B> dropped(const Tensor<B>& x, const Dropout& pattern, const Sequences& sequences) {
  auto y = Tensor<B>::empty(x.shape());
  B::dropout(to_write(y).matrix(), in_rows(x).view().matrix(), pattern, sequences);
  return y;
}

}  // namespace detail

/// Stores no pattern: the backward pass draws the same one again.
template <TensorExpression E>
detail::VarOf<E> dropout(const E& e, const Dropout& pattern, const Sequences& sequences = {}) {
  detail::VarOf<E> x = e;
  detail::check(pattern, "dropout");
  if (!pattern.active()) return x;
  const Sequences rows = sequences.over(x.rows(), "dropout");
  return detail::Recorder(x).result(
      "dropout", detail::dropped(x.value(), pattern, rows),
      [x, pattern, rows](const auto& dy) { detail::gradient_of(x)->absorb(detail::dropped(dy, pattern, rows)); });
}

}  // namespace maskattn
