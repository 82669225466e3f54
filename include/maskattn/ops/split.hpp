// Cuts a variable into parts along an axis, without a copy.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {
namespace detail {

/// Part i runs from `edges[i]` up to `edges[i + 1]`. The parts write their gradients side by side, so unlike a list of
/// slices they need no zeros to add to.
template <Backend B>
std::vector<Var<B>> split_at(const Var<B>& x, const PoolVector<Index>& edges, int axis) {
  const auto part_of = [=](const Tensor<B>& all, std::size_t i) {
    return all.slice(axis, edges[i], edges[i + 1] - edges[i]);
  };
  struct Shared {
    decltype(part_of) part;
    PoolVector<bool> reached;
  };
  const std::size_t count = edges.size() - 1;
  const auto shared = make_pooled<Shared>(Shared{part_of, PoolVector<bool>(count)});

  const Var<B> whole = Recorder(x).result("split", x.value(), [x, shared](const Tensor<B>& dy) {
    for (std::size_t i = 0; i < shared->reached.size(); ++i) {
      if (!shared->reached[i]) shared->part(dy, i).assign(0);
    }
    gradient_of(x)->absorb(dy);
  });

  std::vector<Var<B>> parts;
  parts.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto adjoint = [whole, shared, i](const Tensor<B>& dy) {
      gradient_of(whole)->output();
      shared->part(gradient_of(whole)->value(), i).assign(dy);
      shared->reached[i] = true;
    };
    parts.push_back(Recorder(whole).with_any_strides().result("slice", part_of(x.value(), i), adjoint));
  }
  return parts;
}

}  // namespace detail

/// Into `count` parts of one size.
template <TensorExpression E>
std::vector<detail::VarOf<E>> split(const E& e, Index count, int axis = 0) {
  const detail::VarOf<E> x = e;
  const Index size = x.shape()[detail::checked_axis(x.shape(), axis, "split")];
  detail::require(count > 0 && size % count == 0, "split: axis ", axis, " of ", x.shape(), " does not divide into ",
                  count, " equal parts");
  detail::PoolVector<Index> edges(count + 1);
  for (Index i = 0; i <= count; ++i) edges[i] = size / count * i;
  return detail::split_at(x, edges, axis);
}

/// Before each of these indices, as in NumPy: {2, 5} gives the entries 0 to 1, 2 to 4, and from 5 on. A negative one
/// counts from the end.
template <TensorExpression E>
std::vector<detail::VarOf<E>> split(const E& e, std::span<const Index> indices, int axis = 0) {
  const detail::VarOf<E> x = e;
  const Index size = x.shape()[detail::checked_axis(x.shape(), axis, "split")];
  detail::PoolVector<Index> edges{0};
  for (const Index index : indices) {
    const Index edge = index < 0 ? index + size : index;
    detail::require(edges.back() <= edge && edge <= size, "split: the index ", index, " lies outside ", edges.back(),
                    " to ", size, ", which is what is left of axis ", axis, " of ", x.shape());
    edges.push_back(edge);
  }
  edges.push_back(size);
  return detail::split_at(x, edges, axis);
}

/// Without this, `{2}` would be a count.
template <TensorExpression E>
std::vector<detail::VarOf<E>> split(const E& e, std::initializer_list<Index> indices, int axis = 0) {
  return split(e, std::span(indices.begin(), indices.size()), axis);
}

}  // namespace maskattn
