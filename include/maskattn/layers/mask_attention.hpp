// The one sublayer: attention under a mask. SAN, FFN and DMAN are aliases.
#pragma once

#include <concepts>
#include <string>
#include <type_traits>
#include <utility>

#include "maskattn/layers/attention_sublayer.hpp"
#include "maskattn/layers/masks.hpp"
#include "maskattn/layers/sublayer.hpp"

namespace maskattn {

namespace detail {

template <class Mask>
std::string mask_name() {
  if constexpr (requires { Mask::name(); }) return Mask::name();
  return "custom";
}

template <class Mask, Backend B>
Mask make_mask([[maybe_unused]] const MaskSetup<B>& setup) {
  if constexpr (std::is_empty_v<Mask> && std::default_initializable<Mask> && !HasSettings<Mask>) {
    return {};
  } else if constexpr (BuiltFromSetup<Mask, B>) {
    return construct<Mask>(setup, mask_name<Mask>());
  } else {
    static_assert(BuiltFromSetup<Mask, B>,
                  "a mask with members needs a MaskSetup<B> constructor, which also takes its Settings if it has any");
  }
}

/// `mask(in)`. A faulty mask gives a placeholder, so that the compiler prints one error and not its consequences.
template <class Mask, Backend B>
auto formula_of([[maybe_unused]] const Mask& mask, [[maybe_unused]] const MaskInput<B>& in) {
  if constexpr (!requires { mask(in); }) {
    static_assert(std::invocable<const Mask&, const MaskInput<B>&>,
                  "a mask needs `auto operator()(const MaskInput<B>& in) const`, which returns its formula");
    return mask::full;
  } else if constexpr (!MaskExpression<decltype(mask(in))>) {
    static_assert(
        MaskExpression<decltype(mask(in))>,
        "a mask must return a formula of pos:: and per_ leaves. Wrap a tensor in per_query, per_pair or the like");
    return mask::full;
  } else {
    return mask(in);
  }
}

/// The same within a window, if that is not 0. A mask that needs to know the window offers `in_window(in, size)`.
template <Index Window, class Mask, Backend B>
auto formula_within(const Mask& mask, const MaskInput<B>& in) {
  if constexpr (Window == 0) {
    return formula_of(mask, in);
  } else if constexpr (requires { mask.in_window(in, Window); }) {
    return mask.in_window(in, Window) * mask::sliding_window(Window);
  } else {
    return formula_of(mask, in) * mask::sliding_window(Window);
  }
}

/// Such a mask of cross-attention is right in a stream too, where every frame's query stands at position 0.
template <class Mask>
concept IgnoresQueryPosition = Mask::ignores_query_position;

template <class Mask>
concept IsBand = Mask::is_band;

template <class Mask, Role R, Backend B>
std::string sublayer_name() {
  std::string own = mask_name<Mask>();
  if (R == Role::cross) return std::same_as<Mask, FullMask<B>> ? "cross" : "cross:" + own;
  if (R == Role::feed_forward) return std::same_as<Mask, DiagonalMask<B>> ? "ffn" : "ffn:" + own;
  return own;
}

/// Whether the formula has the type of `Known`. Only the roles that ask instantiate it.
template <class Mask, class B, const auto& Known>
concept GivesFormula =
    std::same_as<const decltype(formula_of(std::declval<const Mask&>(), std::declval<const MaskInput<B>&>())),
                 std::remove_reference_t<decltype(Known)>>;
template <class Mask, Role R, class B>
concept Pointwise = R == Role::feed_forward && GivesFormula<Mask, B, mask::diagonal>;
template <class Mask, Role R, class B>
concept StreamsAcross = R == Role::cross && (IgnoresQueryPosition<Mask> || GivesFormula<Mask, B, mask::full>);

template <class Mask, Role R, Backend B, Index Window = 0>
class MaskAttentionLayer : public AttentionSublayer<B> {
 public:
  explicit MaskAttentionLayer(const MaskSetup<B>& setup) : MaskAttentionLayer(setup, &make_mask<Mask, B>) {}

  /// With the mask that `make(setup)` returns.
  MaskAttentionLayer(const MaskSetup<B>& setup, const auto& make)
      : AttentionSublayer<B>(setup, {with_number(sublayer_name<Mask, R, B>(), setup.number), R, Window,
                                     Pointwise<Mask, R, B>, StreamsAcross<Mask, R, B>, IsBand<Mask>}),
        mask_(make(this->with_own_heads(setup / "mask"))) {}

 private:
  HeldMask<B> formula([[maybe_unused]] const MaskInput<B>& in) const override {
    if constexpr (Pointwise<Mask, R, B>) {
      return {};  // never asked for
    } else {
      return hold_for_any_context<B>(formula_within<Window>(mask_, in));
    }
  }

  /// A mask of cross-attention that offers `mix(in, global, local)` is blended with the full mask.
  Var<B> apply([[maybe_unused]] const MaskInput<B>& in, const HeldMask<B>& held,
               typename AttentionSublayer<B>::Under under) const override {
    Var<B> local = under(held);
    if constexpr (R == Role::cross && requires { mask_.mix(in, local, local); }) {
      return mask_.mix(in, under(hold_for_any_context<B>(mask::full)), local);
    } else {
      return local;
    }
  }

  Mask mask_;
};

}  // namespace detail

/// Names a sublayer without its backend. `Mask<B>` holds the mask's parameters and returns its formula:
///
///     template <Backend B> struct Decay {
///       Parameter<B> slope;
///       explicit Decay(MaskSetup<B> setup) : slope(setup.parameter("slope", {setup.heads}, init::constant(0.5))) {}
///       auto operator()(const MaskInput<B>& in) const { return exp(-per_head(in(slope)) * abs(pos::offset)); }
///     };
///
/// A mask may also declare its `SublayerNeeds`, and `Settings` of its own.
template <template <Backend> class Mask, Role R = Role::self>
struct MaskAttention {
  template <Backend B>
  using Layer = detail::MaskAttentionLayer<Mask<B>, R, B>;

  /// The mask's `name()`, or "custom" without one. In another role than `self`, that role's name comes first.
  template <Backend B>
  static std::string name() {
    return detail::sublayer_name<Mask<B>, R, B>();
  }

  template <Backend B>
  static detail::SublayerInfo info() {
    detail::SublayerInfo declared = detail::declared_by<Mask<B>>(detail::mask_name<Mask<B>>());
    if (R == Role::cross) declared.needs.whole_sentence = false;  // Its keys are the source, which is whole.
    return declared;
  }
};

using SAN = MaskAttention<FullMask>;
using FFN = MaskAttention<DiagonalMask, Role::feed_forward>;
using DMAN = MaskAttention<DynamicMask>;
using Cross = MaskAttention<FullMask, Role::cross>;

template <Index Radius>
using SMAN = MaskAttention<Banded<Radius>::template Mask>;
using HalfSMAN = MaskAttention<HalfLengthMask>;
using RootSMAN = MaskAttention<RootLengthMask>;

}  // namespace maskattn
