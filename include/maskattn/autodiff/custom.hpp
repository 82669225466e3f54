// An operation of the user's own, with a hand-written adjoint.
#pragma once

#include <array>
#include <tuple>
#include <type_traits>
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
/// The adjoint runs during `Tape::backward`, so it captures by value. A write to the result or an input before then is
/// an error; to have another tensor guarded too, make it an input. `check_gradients` tests the adjoint.
template <TensorExpression E, class Adjoint, TensorExpression... Inputs>
detail::VarOf<E> custom_operation(const E& value, Adjoint adjoint, const Inputs&... inputs) {
  // A closure of nothing but references and numbers, as `[&]` makes, is trivial to copy but has no standard layout.
  static_assert(!std::is_trivially_copyable_v<Adjoint> || std::is_standard_layout_v<Adjoint>,
                "an adjoint runs during backward, when its references may dangle; capture by value");
  using B = detail::BackendOf<E>;
  const std::array<Var<B>, sizeof...(Inputs)> held{Var<B>(inputs)...};
  detail::Recorder recorder;
  for (const Var<B>& input : held) recorder.watch(input);
  const Tensor<B> y = Var<B>(value).value();
  if (!recorder.recording()) return y;

  for (const Var<B>& input : held) recorder.reads(input.value());
  return recorder.result("custom_operation", y, [held, own = std::move(adjoint)](const Tensor<B>& given) {
    const Tensor<B> dy = detail::exclusive(given) ? given : given.clone();  // the adjoint may write to it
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
