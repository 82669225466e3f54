// Running sums, along an axis or within each sequence of a packed batch.
#pragma once

#include <concepts>

#include "maskattn/autodiff/var.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn {
namespace detail {

template <Backend B>
Var<B> accumulated(const Var<B>& x, int axis, const Sequences& sequences) {
  const Shape lines = around(x.shape(), checked_axis(x.shape(), axis, "cumsum"));
  const auto scan = [lines, sequences](const Tensor<B>& terms, ScanFrom from) {
    const Tensor<B> adjacent = terms.contiguous();
    auto sums = Tensor<B>::empty(terms.shape());
    B::scan({to_write(sums).data(), lines}, {adjacent.view().data(), lines}, sequences, from);
    return sums;
  };
  // A term counts in its own sum and in all later ones, so the adjoint is the same scan from the other end.
  return Recorder(x).result("cumsum", scan(x.value(), ScanFrom::first),
                            [x, scan](const Tensor<B>& dy) { gradient_of(x)->absorb(scan(dy, ScanFrom::last)); });
}

}  // namespace detail

/// Entry i of an axis is the sum of entries 0 to i, which is kept in double precision.
/// The axis has a deduced type so that braces never give one: in `cumsum(x, {1})` they are a sequence's length.
template <TensorExpression E>
detail::VarOf<E> cumsum(const E& e, std::integral auto axis) {
  return detail::accumulated<detail::BackendOf<E>>(e, static_cast<int>(axis), {});
}

/// Of all elements, in row-major order. The result has one axis.
template <TensorExpression E>
detail::VarOf<E> cumsum(const E& e) {
  return cumsum(reshape(e, {-1}), 0);
}

/// Down the rows of [rows] or [rows, columns], starting again at each sequence.
template <TensorExpression E>
detail::VarOf<E> cumsum(const E& e, const Sequences& sequences) {
  const Shape shape = detail::shape_of(e);
  detail::require(shape.rank() == 1 || shape.rank() == 2, "cumsum: with sequences the input has shape ", shape,
                  ", not [rows] or [rows, columns]");
  return detail::accumulated<detail::BackendOf<E>>(e, 0, sequences.over(shape[0], "cumsum"));
}

}  // namespace maskattn
