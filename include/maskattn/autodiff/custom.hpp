// An operation of the user's own, with a hand-written adjoint.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include "maskattn/autodiff/var.hpp"

namespace maskattn {
namespace detail {

template <Backend B, TensorExpression E>
void add_custom_gradient(const Var<B>& input, std::size_t place, const E& found) {
  if (!input.tracked()) return;
  if constexpr (requires { found.defined(); }) {
    if (!found.defined()) return;
  }
  require(shape_of(found) == input.shape(), "custom_operation: the adjoint gives shape ", shape_of(found),
          " for input ", place, ", which has shape ", input.shape());
  gradient_of(input)->add(found);
}

}  // namespace detail

/// Makes `value`, which the caller has computed from `inputs` by any means, a result that gradients pass through.
/// `adjoint(dy)` returns the input's gradient, or a tuple or array with one for each input. `Tensor()` stands for none.
///
///     Var<> straight_through_floor(const Var<>& x) {
///       return custom_operation(floor(x.value()), [](const Tensor<>& dy) { return dy; }, x);
///     }
///
/// The adjoint runs during `Tape::backward`, so it must capture by value. `check_gradients` tests it.
template <TensorExpression E, class Adjoint, TensorExpression... Inputs>
detail::VarOf<E> custom_operation(const E& value, Adjoint adjoint, const Inputs&... inputs) {
  using B = detail::BackendOf<E>;
  const std::array<Var<B>, sizeof...(Inputs)> held{Var<B>(inputs)...};
  detail::Recorder recorder;
  for (const Var<B>& input : held) recorder.watch(input);

  return recorder.result(
      "custom_operation", Var<B>(value).value(), [held, own = std::move(adjoint)](const Tensor<B>& dy) {
        using Found = std::remove_cvref_t<decltype(own(dy))>;
        const auto add_all = [&](const auto&... found) {
          static_assert(sizeof...(found) == sizeof...(Inputs), "an adjoint must return one gradient for each input");
          std::size_t place = 0;
          ((detail::add_custom_gradient(held[place], place, found), ++place), ...);
        };
        if constexpr (TensorExpression<Found>) {
          add_all(own(dy));
        } else {
          std::apply(add_all, own(dy));
        }
      });
}

}  // namespace maskattn
