// Takes a part of a variable along an axis, and joins variables along one.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {

/// `count` entries of an axis from `first` on, without a copy. A negative axis counts from the end.
template <TensorExpression E>
detail::VarOf<E> slice(const E& e, int axis, Index first, Index count) {
  const detail::VarOf<E> x = e;
  return detail::Recorder(x).result(x.value().slice(axis, first, count), [=](const auto& dy) {
    auto* whole = detail::gradient_of(x);
    whole->zeroed();
    whole->value().slice(axis, first, count) += dy;
  });
}

namespace detail {

template <Backend B>
Var<B> joined(std::span<const Var<B>> parts, int axis) {
  require(!parts.empty(), "concatenate: there is nothing to join");
  const Shape& shape = parts.front().shape();
  require(-shape.rank() <= axis && axis < shape.rank(), "concatenate: shape ", shape, " has no axis ", axis);
  Recorder recorder;
  Index total = 0;
  for (const Var<B>& part : parts) {
    require(part.shape().rank() == shape.rank() && part.shape().with(axis, 0) == shape.with(axis, 0),
            "concatenate: part ", &part - parts.data(), " has shape ", part.shape(), " but part 0 has ", shape,
            "; they may differ only on axis ", axis);
    recorder.watch(part);
    total += part.shape()[axis];
  }

  const auto for_each_place = [axis](std::span<const Var<B>> all, const Tensor<B>& whole, const auto& visit) {
    Index first = 0;
    for (const Var<B>& part : all) {
      visit(part, whole.slice(axis, first, part.shape()[axis]));
      first += part.shape()[axis];
    }
  };
  const auto y = Tensor<B>::empty(shape.with(axis, total));
  for_each_place(parts, y, [](const Var<B>& part, Tensor<B> place) { place.assign(part.value()); });
  return recorder.result(y, [=, kept = PoolVector<Var<B>>(parts.begin(), parts.end())](const Tensor<B>& dy) {
    for_each_place(kept, dy, [](const Var<B>& part, const Tensor<B>& place) {
      if (part.tracked()) gradient_of(part)->add(place);
    });
  });
}

}  // namespace detail

/// As in `concatenate({a, b}, -1)`. The parts must agree on every other axis.
template <Backend B>
Var<B> concatenate(std::initializer_list<Var<B>> parts, int axis) {
  return detail::joined<B>({parts.begin(), parts.size()}, axis);
}

/// Also takes a list that has tensors or formulas in it.
template <Backend B = Cpu<float>>
Var<B> concatenate(const std::vector<Var<B>>& parts, int axis) {
  return detail::joined<B>(parts, axis);
}

}  // namespace maskattn
