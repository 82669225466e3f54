// From logits to labels.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {

/// For each row, the column of its largest number, and the first such if there is a tie. The result is on the host.
template <TensorExpression E>
Tokens argmax(const E& e) {
  const detail::VarOf<E> x = e;
  detail::require(x.cols() > 0, "argmax: shape ", x.shape(), " has no column to choose");
  const auto values = x.value().to_vector();
  Tokens columns(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    const auto row = std::span(values).subspan(i * x.cols(), x.cols());
    detail::require(std::ranges::none_of(row, [](auto y) { return std::isnan(y); }), "argmax: row ", i, " holds NaN");
    columns[i] = static_cast<Token>(std::ranges::max_element(row) - row.begin());
  }
  return columns;
}

}  // namespace maskattn
