// Where the largest or the smallest number of each line is, as in going from logits to labels.
#pragma once

#include <cmath>

#include "maskattn/ops/sort.hpp"

namespace maskattn {
namespace detail {

template <Backend B>
Tokens best_columns(const Var<B>& x) {
  require(x.cols() > 0, "argmax: shape ", x.shape(), " has no column to choose");
  const auto rows = x.value().reshape({x.rows(), x.cols()});
  const Indices columns = ordered<B>(rows, 1, 1, largest_first, "argmax");
  const auto largest = gather(rows, columns, 1).value().to_vector();
  for (Index i = 0; i < std::ssize(largest); ++i) {
    if (std::isnan(largest[i])) fail("argmax: row ", i, " holds NaN");
  }
  return {columns.begin(), columns.end()};
}

}  // namespace detail

/// Along an axis, which stays with size one, so that the result suits `gather`. Of equal numbers it is the first. In a
/// line with NaN it is the first NaN, as in NumPy.
template <TensorExpression E>
Indices argmax(const E& e, int axis) {
  return detail::ordered<detail::BackendOf<E>>(e, axis, 1, detail::largest_first, "argmax");
}

template <TensorExpression E>
Indices argmin(const E& e, int axis) {
  return detail::ordered<detail::BackendOf<E>>(e, axis, 1, {.descending = false, .nan_first = true}, "argmin");
}

/// For each row, the column of its largest number, and the first such if there is a tie. NaN is an error.
template <TensorExpression E>
Tokens argmax(const E& e) {
  return detail::best_columns<detail::BackendOf<E>>(e);
}

}  // namespace maskattn
