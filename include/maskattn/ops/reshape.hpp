// The same numbers under another shape.
#pragma once

#include "maskattn/autodiff/var.hpp"

namespace maskattn {

template <TensorExpression E>
detail::VarOf<E> reshape(const E& e, const AxisList& shape) {
  const detail::VarOf<E> x = e;
  return detail::Recorder(x).result("reshape", x.value().reshape(shape),
                                    [x](const auto& dy) { detail::gradient_of(x)->absorb(dy); });
}

/// Swaps the last two axes, without a copy.
template <TensorExpression E>
detail::VarOf<E> transpose(const E& e) {
  const detail::VarOf<E> x = e;
  return detail::Recorder(x).result("transpose", x.value().transposed(),
                                    [x](const auto& dy) { detail::gradient_of(x)->add(dy.transposed()); });
}

}  // namespace maskattn
