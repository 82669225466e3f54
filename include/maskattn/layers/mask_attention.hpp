// The one sublayer: attention under a mask, with its projections, norm and residual. SAN, FFN and DMAN are aliases.
#pragma once

#include <concepts>
#include <numbers>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "maskattn/attention/in_context.hpp"
#include "maskattn/layers/linear.hpp"
#include "maskattn/layers/masks.hpp"

namespace maskattn {

/// What a sublayer's keys come from, and which of the model's settings give its sizes.
enum class Role {
  self,          ///< `heads` heads over the rows themselves.
  cross,         ///< The same over `Flow::memory`.
  feed_forward,  ///< One head, whose values are `ffn_dim` wide.
};

namespace detail {

template <class B>
Var<B> activate(const Var<B>& x, Activation activation) {
  switch (activation) {
    case Activation::relu:
      return relu(x);
    case Activation::gelu:
      return gelu(x);
    case Activation::silu:
      return silu(x);
    case Activation::gelu_tanh:  // as (1 + tanh(u)) / 2 is sigmoid(2 u)
      return x * sigmoid(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * square(x)));
    default:
      return x;
  }
}

template <class Mask, Backend B>
Mask make_mask([[maybe_unused]] const MaskSetup<B>& setup) {
  if constexpr (std::is_empty_v<Mask> && std::default_initializable<Mask>) {
    return {};
  } else if constexpr (std::constructible_from<Mask, MaskSetup<B>>) {
    return Mask(setup);
  } else {
    static_assert(std::constructible_from<Mask, MaskSetup<B>>, "a mask with members needs a MaskSetup<B> constructor");
  }
}

/// `mask(in)`. A faulty mask gives a stand-in, so that the compiler prints one error and not its consequences.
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

template <class Mask, Role R, Backend B>
std::string sublayer_name() {
  std::string own = "custom";
  if constexpr (requires { Mask::name(); }) own = Mask::name();
  if (R == Role::cross) return std::same_as<Mask, FullMask<B>> ? "cross" : "cross:" + own;
  if (R == Role::feed_forward) return std::same_as<Mask, DiagonalMask<B>> ? "ffn" : "ffn:" + own;
  return own;
}

/// x + dropout(F(attention(x Wq, x Wk, x Wv, mask)) Wo), with a norm before or after.
///
/// A grafted one is the identity at first, as its norm comes before and Wo starts at 0. It always scales its scores.
template <class Mask, Role R, Backend B, Index Window = 0>
class MaskAttentionLayer {
 public:
  explicit MaskAttentionLayer(const MaskSetup<B>& setup) : MaskAttentionLayer(setup, &make_mask<Mask, B>) {}

  /// With the mask that `make(setup)` returns.
  MaskAttentionLayer(const MaskSetup<B>& setup, const auto& make)
      : name_(setup.prefix().substr(0, setup.prefix().size() - 1)),
        kind_(with_number(sublayer_name<Mask, R, B>(), setup.number)),
        heads_(feeds_forward ? 1 : setup.heads),
        norm_first_(setup.config.norm == Norm::pre || setup.grafted),
        scale_(setup.config.scale_scores || setup.grafted ? std::nullopt : std::optional(1.0)),
        activation_(feeds_forward ? setup.config.activation : setup.config.attention_activation),
        weight_dropout_(setup.dropout("weights", feeds_forward ? 0 : setup.config.attention_dropout)),
        inner_dropout_(setup.dropout("inner", feeds_forward ? setup.config.inner_dropout : 0)),
        output_dropout_(setup.dropout("output", setup.config.dropout)),
        norm_(setup / "norm", setup.config),
        query_(score_projection(mask_setup(setup / "query"))),
        key_(score_projection(mask_setup(setup / "key"))),
        value_(value_projection(setup / "value")),
        gate_(feeds_forward && setup.config.gated ? std::optional(value_projection(setup / "gate")) : std::nullopt),
        output_(setup / "output", value_width(setup), setup.dim, setup.grafted ? init::constant(0) : init::xavier(),
                setup.config.biases),
        mask_(make(mask_setup(setup / "mask"))) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
    const Var<B> inner = activated(context, norm_first_ ? norm_(context, x) : x, flow);
    Var<B> y =
        output_(context, inner, {.dropout = context(output_dropout_), .sequences = flow.sequences, .residual = x});
    return norm_first_ ? y : norm_(context, y);
  }

 private:
  template <Index, class>
  friend struct InWindow;

  using Formula = decltype(formula_within<Window>(std::declval<const Mask&>(), std::declval<const MaskInput<B>&>()));

  static constexpr bool feeds_forward = R == Role::feed_forward;

  /// Under the diagonal mask each row's one weight is 1 whatever its score, so q, k and the softmax vanish.
  static constexpr bool pointwise = feeds_forward && std::same_as<const Formula, decltype(mask::diagonal)>;

  /// A window means nothing where a row sees only itself, or only another sequence.
  template <Index Size>
  using WithWindow =
      MaskAttentionLayer<Mask, R, B, (pointwise || R == Role::cross || (0 < Window && Window < Size) ? Window : Size)>;

  /// As if q, k and v were one matrix of three times the rows.
  static constexpr double attention_gain = std::numbers::sqrt2 / 2;

  static Index value_width(const MaskSetup<B>& setup) {
    return feeds_forward ? setup.config.ffn_dim : setup.query_dim();
  }

  static Linear<B> value_projection(const MaskSetup<B>& setup) {
    return {setup, setup.dim, value_width(setup), init::xavier(feeds_forward ? 1 : attention_gain),
            setup.config.biases};
  }

  static auto score_projection([[maybe_unused]] const MaskSetup<B>& setup) {
    if constexpr (pointwise) {
      return nullptr;
    } else {
      return Linear<B>(setup, setup.dim, setup.query_dim(), init::xavier(attention_gain), setup.config.biases);
    }
  }

  MaskSetup<B> mask_setup(MaskSetup<B> setup) const {
    setup.heads = heads_;
    return setup;
  }

  /// F(S V), with the gate and the inner dropout.
  Var<B> activated(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
    const Dropout inner = context(inner_dropout_);
    Var<B> y;
    if constexpr (pointwise) {
      if (activation_ == Activation::relu && !gate_) return value_(context, x, {true, inner, flow.sequences});
      y = activate(value_(context, x), activation_);
    } else {
      y = activate(attend(context, x, flow), activation_);
    }
    if (gate_) y = y * (*gate_)(context, x);
    return dropout(y, inner, flow.sequences);
  }

  Var<B> attend(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
    constexpr bool cross = R == Role::cross;
    require(!cross || flow.memory.rows.defined(), "Cross: there is no memory to attend to; it belongs in a decoder");
    Memo<B>* memo = context.cache != nullptr ? context.cache : context.memo;
    const auto project = [&](const Linear<B>& projection, int item) -> Var<B> {
      const auto compute = [&] { return projection(context, cross ? flow.memory.rows : x); };
      if (cross && memo != nullptr) return memo->once(this, item, compute);
      return compute();
    };
    const Var<B> q = query_(context, x);
    const Var<B> k = project(key_, 0);
    const Var<B> v = project(value_, 1);

    const AttentionOptions options{
        .heads = heads_,
        .sequences = flow.sequences,
        .key_sequences = cross ? flow.memory.sequences.over(k.rows(), "Cross") : flow.sequences,
        .causal = !cross && (flow.causal || Window > 0),
        .align = Align::start,
        .scale = scale_,
        .dropout = context(weight_dropout_)};
    const MaskInput<B> in{context, x, q, k, options.sequences, options.key_sequences, options.causal, flow.distances};
    const Formula formula = formula_within<Window>(mask_, in);
    if (context.observer != nullptr) show(in, formula, options);
    if constexpr (cross) {
      require(context.stream == nullptr || std::same_as<Formula, FullFormula> || IgnoresQueryPosition<Mask>,
              "Stream: cross-attention takes no mask here, as the mask would not know the frame's position");
      return mixed(in, formula, [&](const auto& mask) { return attend_to_memory(context, q, k, v, mask, options); });
    } else {
      return attend_to_self(context, this, Window, q, k, v, formula, options);
    }
  }

  /// `under(formula)`. A mask of cross-attention that offers `mix(in, global, local)` blends it with
  /// `under(mask::full)`.
  Var<B> mixed([[maybe_unused]] const MaskInput<B>& in, const Formula& formula, const auto& under) const {
    Var<B> local = under(formula);
    if constexpr (R == Role::cross && requires { mask_.mix(in, local, local); }) {
      return mask_.mix(in, under(mask::full), local);
    } else {
      return local;
    }
  }

  void show(const MaskInput<B>& in, const Formula& formula, const AttentionOptions& options) const {
    require(!in.context.stepping(), "Context: an observer needs whole sequences, not a cache or a stream");
    const auto weigh = [&](const auto& mask) -> Var<B> { return attention_weights(in.q, in.k, mask, options); };
    const auto weights = [&]() -> Tensor<B> { return mixed(in, formula, weigh).value(); };
    const auto mask_alone = [&] {
      AttentionOptions level = options;
      level.scale = 0;
      level.dropout = {};
      return attention_weights(in.q, in.k, formula, level);
    };
    (*in.context.observer)({name_, kind_, R == Role::cross, in.sequences.over(in.q.rows(), "observer"),
                            in.key_sequences.over(in.k.rows(), "observer"), weights, mask_alone});
  }

  using ScoreProjection = std::conditional_t<pointwise, std::nullptr_t, Linear<B>>;

  std::string name_;
  std::string kind_;
  Index heads_;
  bool norm_first_;
  std::optional<double> scale_;
  Activation activation_;
  Dropout weight_dropout_;
  Dropout inner_dropout_;
  Dropout output_dropout_;
  ModelNorm<B> norm_;
  ScoreProjection query_;
  ScoreProjection key_;
  Linear<B> value_;
  std::optional<Linear<B>> gate_;
  Linear<B> output_;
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
template <template <Backend> class Mask, Role R = Role::self>
struct MaskAttention {
  template <Backend B>
  using Layer = detail::MaskAttentionLayer<Mask<B>, R, B>;

  /// The mask's `name()`, or "custom" without one. In another role than `self`, that role's name comes first.
  template <Backend B>
  static std::string name() {
    return detail::sublayer_name<Mask<B>, R, B>();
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
