// What attention takes for its tensors and its mask, and how each becomes what the library works on.
#pragma once

#include <array>
#include <type_traits>
#include <utility>

#include "maskattn/autodiff/var.hpp"
#include "maskattn/mask/static.hpp"

namespace maskattn::detail {

using FullFormula = std::remove_const_t<decltype(mask::full)>;

/// The mask as it is. Anything else gives a placeholder, so that the compiler prints one error and not its
/// consequences.
template <class M>
const auto& as_mask([[maybe_unused]] const M& formula) {
  if constexpr (MaskExpression<M>) {
    return formula;
  } else {
    static_assert(
        MaskExpression<M>,
        "a mask is a formula of pos:: and per_ leaves. A dense one is mask::dense(keep), or mask::bias(bias)");
    return mask::full;
  }
}

// Given Eigen matrices or views, these choose `Cpu` themselves.
inline namespace MASKATTN_ISA {

/// A tensor expression as it is, or a `View` or an Eigen matrix borrowed: an unnamed block only for the call.
template <class X>
auto as_var(X&& x) {
  if constexpr (StridedMatrix<X> || requires { View(x); }) {
    using T = Tensor<Cpu<std::remove_cvref_t<decltype(*x.data())>>>;
    if constexpr (MayVanish<X> && requires { x.nestedExpression(); }) {
      return Var(Access::make<T>(view_of(x), Buffer::Kind::temporary));
    } else {
      return Var(T::borrow(std::forward<X>(x)));
    }
  } else {
    static_assert(TensorExpression<std::remove_cvref_t<X>>,
                  "attention takes a Tensor, a Var, a View or an Eigen matrix");
    return Var(x);
  }
}

/// Numbers of 16 bits, such as `Eigen::bfloat16`, in a `View` or an Eigen matrix.
template <class X>
concept HasNarrowNumbers = requires(const X& x) {
  requires sizeof(*x.data()) == 2 && !std::is_integral_v<std::remove_cvref_t<decltype(*x.data())>>;
  static_cast<float>(*x.data());
};

/// q, k or v. Narrow numbers are widened into a temporary.
template <class X, class Wide = float>
auto as_input(X&& x) {
  if constexpr (!HasNarrowNumbers<std::remove_cvref_t<X>>) {
    return as_var(std::forward<X>(x));
  } else if constexpr (StridedMatrix<X>) {
    return as_input(view_of(x));
  } else {
    auto wide = Tensor<Cpu<Wide>>::empty(x.shape());
    require(x.shape().rank() <= 4, "attention: an input has shape ", x.shape(), ", with more than four axes");
    const FourAxes n = last_four(x.shape().padded());
    Wide* to = to_write(wide).data();
    for (Index row = 0; row < x.shape().rows() && n[3] > 0; ++row) {
      const auto* from = &x[{row / n[2] / n[1], row / n[2] % n[1], row % n[2], 0}];
      for (Index c = 0; c < n[3]; ++c) *to++ = static_cast<Wide>(from[c * x.col_stride()]);
    }
    return Var(wide);
  }
}

/// q, k and v, as an array of variables on the backend of q.
template <class Q, class K, class V>
auto as_inputs(Q&& q, K&& k, V&& v) {
  using Input = decltype(as_input(std::forward<Q>(q)));
  return std::array<Input, 3>{as_input(std::forward<Q>(q)), as_input(std::forward<K>(k)), as_input(std::forward<V>(v))};
}

template <class X>
auto as_tensor(X&& x) {
  const auto var = as_var(std::forward<X>(x));
  require(!var.tracked(), "attention_into records nothing, so a tape's variable would get no gradient; use attention");
  return var.value();
}

}  // namespace MASKATTN_ISA

}  // namespace maskattn::detail
