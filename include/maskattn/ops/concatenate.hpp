// Joins variables along an axis.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {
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
  return recorder.result("concatenate", y,
                         [=, kept = PoolVector<Var<B>>(parts.begin(), parts.end())](const Tensor<B>& dy) {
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

/// With tensors or formulas in the braces. On another backend, name it: `concatenate<B>({a, relu(b)}, -1)`.
template <class B = Cpu<float>, class = typename B::Scalar>  // a .cu file only declares Cpu
Var<B> concatenate(const detail::PoolVector<Var<B>>& parts, int axis) {
  return detail::joined<B>(parts, axis);
}

template <Backend B, std::same_as<std::allocator<Var<B>>> Allocator>
Var<B> concatenate(const std::vector<Var<B>, Allocator>& parts, int axis) {
  return detail::joined<B>(parts, axis);
}

}  // namespace maskattn
