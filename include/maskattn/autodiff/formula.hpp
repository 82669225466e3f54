// What is known of an element-wise formula of tensors: its backend, its shape, and its leaves as a kernel sees them.
#pragma once

#include <type_traits>

#include "maskattn/autodiff/buffer.hpp"
#include "maskattn/backend/concept.hpp"
#include "maskattn/core/access.hpp"

namespace maskattn {

/// A `Tensor`, a `Var`, or an element-wise formula of them.
template <class E>
concept TensorExpression = Expression<E> && E::kind.domain == detail::Domain::tensor;

namespace detail {

template <class E>
auto find_backend() {
  if constexpr (UnaryNode<E>) {
    return find_backend<decltype(E::a)>();
  } else if constexpr (BinaryNode<E>) {
    return find_backend<std::conditional_t<TensorExpression<decltype(E::a)>, decltype(E::a), decltype(E::b)>>();
  } else {
    return std::type_identity<typename E::backend_type>{};
  }
}

template <TensorExpression E>
using BackendOf = typename decltype(find_backend<E>())::type;

template <class E>
Shape shape_of(const E& e) {
  Shape shape;
  for_each_leaf(e, [&](const auto& leaf) { shape = broadcast(shape, leaf.shape()); });
  return shape;
}

/// Lowers an expression to a trivially copyable tree of views, which is what a kernel receives.
template <class B, class E>
auto bind(const E& e) {
  return map_leaves(e, []<class Leaf>(const Leaf& leaf) {
    static_assert(std::same_as<typename Leaf::backend_type, B>, "the tensors of one expression must share a backend");
    return BoundTensor<typename B::Scalar, Leaf::kind>{leaf.view()};
  });
}

/// The memory of a leaf that bypasses a parameter's gradient, or null. What only a comparison reads does not count.
template <class E>
const Buffer* bypass_in(const E& e) {
  const Buffer* found = nullptr;
  if constexpr (BinaryNode<E> || UnaryNode<E>) {
    if constexpr (Smooth<typename E::Operation>) {
      found = bypass_in(e.a);
      if constexpr (BinaryNode<E>) found = found != nullptr ? found : bypass_in(e.b);
    }
  } else if constexpr (requires { e.tracked(); }) {
    if (e.defined() && !e.tracked()) found = bypass_in(Access::state(e).value);
  } else if constexpr (TensorExpression<E>) {
    if (Access::state(e).bypasses) found = Access::state(e).buffer.get();
  }
  return found;
}

}  // namespace detail
}  // namespace maskattn
