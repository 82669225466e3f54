// All of a sublayer but its mask: projections, norm, activation, dropout and residual. It is the same for every mask.
#pragma once

#include <numbers>
#include <optional>
#include <string>
#include <utility>

#include "maskattn/attention/in_context.hpp"
#include "maskattn/layers/flow.hpp"
#include "maskattn/layers/head_projection.hpp"
#include "maskattn/ops/rotary.hpp"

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
    case Activation::tanh:
      return tanh(x);
    default:
      return x;
  }
}

/// What the type of a `MaskAttention` settles.
struct SublayerForm {
  std::string kind;  ///< As in a stack, such as "dman".
  Role role;
  Index window;    ///< Or 0.
  bool pointwise;  ///< Under the diagonal mask each row's one weight is 1, so q, k and the softmax vanish.
  bool streams;    ///< As cross-attention, it is right in a stream, where every frame's query stands at position 0.
  bool band;       ///< Its mask is a band of a fixed radius, which may have rotary positions of its own.
};

/// x + dropout(F(attention(x Wq, x Wk, x Wv, mask)) Wo), with a norm before or after.
///
/// A grafted one is the identity at first, as its norm comes before and Wo starts at 0. It always scales its scores.
template <Backend B>
class AttentionSublayer {
 public:
  virtual ~AttentionSublayer() = default;

  Var<B> operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const;

 protected:
  /// Attention, or its weights, under a mask.
  using Under = FunctionRef<Var<B>(const HeldMask<B>&)>;

  AttentionSublayer(const MaskSetup<B>& setup, SublayerForm form);
  AttentionSublayer(const AttentionSublayer&) = default;
  AttentionSublayer& operator=(const AttentionSublayer&) = default;

  MaskSetup<B> with_own_heads(MaskSetup<B> setup) const {
    setup.heads = heads_;
    return setup;
  }

 private:
  virtual HeldMask<B> formula(const MaskInput<B>& in) const = 0;

  /// `under(held)`, unless the mask blends that with something else.
  virtual Var<B> apply(const MaskInput<B>& in, const HeldMask<B>& held, Under under) const = 0;

  bool feeds_forward() const { return form_.role == Role::feed_forward; }
  Index inner_width(const MaskSetup<B>& setup) const {
    return feeds_forward() ? setup.config.ffn_dim : setup.query_dim();
  }

  Linear<B> inner_projection(const MaskSetup<B>& setup, Index width, bool biased) const {
    return {setup, setup.dim, width, init::xavier(feeds_forward() ? 1 : attention_gain), biased};
  }

  std::optional<ModelNorm<B>> own_norm(const MaskSetup<B>& setup) const {
    const bool is_first = setup.depth == 0 && form_.role == Role::self && !setup.grafted;
    if (is_first && !setup.config.first_norm) return std::nullopt;
    return ModelNorm<B>(setup / "norm", setup.config);
  }

  Var<B> normed(const Context<B>& context, const Var<B>& x) const { return norm_ ? (*norm_)(context, x) : x; }

  std::optional<HeadProjection<B>> score_projection(const MaskSetup<B>& setup, Index width) const {
    if (form_.pointwise) return std::nullopt;
    return HeadProjection<B>(with_own_heads(setup), width, init::xavier(attention_gain));
  }

  Var<B> activated(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const;
  Var<B> attend(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const;
  void show(const MaskInput<B>& in, const Var<B>& q, const Var<B>& k, const HeldMask<B>& held,
            const AttentionOptions& options) const;

  /// As if q, k and v were one matrix of three times the rows.
  static constexpr double attention_gain = std::numbers::sqrt2 / 2;

  SublayerForm form_;
  std::string name_;
  Index heads_;
  Index key_heads_;
  bool norm_first_;
  std::optional<double> scale_;
  Activation activation_;
  Dropout weight_dropout_;
  Dropout inner_dropout_;
  Dropout output_dropout_;
  std::optional<ModelNorm<B>> norm_;
  std::optional<HeadProjection<B>> query_;
  std::optional<HeadProjection<B>> key_;
  Linear<B> value_;
  std::optional<Linear<B>> gate_;
  Linear<B> output_;
  std::optional<Rotary> rotary_;
};

template <Backend B>
AttentionSublayer<B>::AttentionSublayer(const MaskSetup<B>& setup, SublayerForm form)
    : form_(std::move(form)),
      name_(setup.prefix().substr(0, setup.prefix().size() - 1)),
      heads_(feeds_forward() ? 1 : setup.heads),
      key_heads_(with_own_heads(setup).key_heads()),
      norm_first_(setup.config.norm == Norm::pre || setup.grafted),
      scale_(setup.config.scale_scores || setup.grafted ? std::nullopt : std::optional(1.0)),
      activation_(feeds_forward() ? setup.config.activation : setup.config.attention_activation),
      weight_dropout_(setup.dropout("weights", feeds_forward() ? 0 : setup.config.attention_dropout)),
      inner_dropout_(setup.dropout("inner", feeds_forward() ? setup.config.inner_dropout : 0)),
      output_dropout_(setup.dropout("output", setup.config.dropout)),
      norm_(own_norm(setup)),
      query_(score_projection(setup / "query", with_own_heads(setup).query_dim())),
      key_(score_projection(setup / "key", with_own_heads(setup).key_dim())),
      value_(inner_projection(setup / "value", feeds_forward() ? inner_width(setup) : setup.key_dim(),
                              setup.config.biases || (setup.config.qkv_biases && !feeds_forward()))),
      gate_((feeds_forward() ? setup.config.gated : setup.config.output_gate)
                ? std::optional(inner_projection(setup / "gate", inner_width(setup), setup.config.biases))
                : std::nullopt),
      output_(setup / "output", inner_width(setup), setup.dim, setup.grafted ? init::constant(0) : init::xavier(),
              setup.config.biases) {
  if (setup.config.has_rotary_positions() && form_.role != Role::cross && !form_.pointwise) {
    rotary_.emplace(with_own_heads(setup).head_width(), setup.config.rotary_options(form_.band));
  }
}

template <Backend B>
Var<B> AttentionSublayer<B>::operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
  const Var<B> inner = activated(context, norm_first_ ? normed(context, x) : x, flow);
  Var<B> y = output_(context, inner, {.dropout = context(output_dropout_), .sequences = flow.sequences, .residual = x});
  return norm_first_ ? y : normed(context, y);
}

/// F(S V), with the gate and the inner dropout.
template <Backend B>
Var<B> AttentionSublayer<B>::activated(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
  const Dropout inner = context(inner_dropout_);
  if (form_.pointwise && activation_ == Activation::relu && !gate_) {
    return value_(context, x, {.relu = true, .dropout = inner, .sequences = flow.sequences});
  }
  Var<B> y = activate(form_.pointwise ? value_(context, x) : attend(context, x, flow), activation_);
  if (gate_) {
    const Var<B> gate = (*gate_)(context, x);
    y = feeds_forward() ? Var<B>(y * gate) : Var<B>(y * sigmoid(gate));
  }
  return dropout(y, inner, flow.sequences);
}

template <Backend B>
Var<B> AttentionSublayer<B>::attend(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
  const bool cross = form_.role == Role::cross;
  require(!cross || flow.memory.rows.defined(), "Cross: there is no memory to attend to; it belongs in a decoder");
  Memo<B>* memo = context.cache != nullptr ? context.cache : context.memo;
  const auto project = [&](const auto& projection) -> Var<B> {
    if (cross && memo != nullptr) return memo->once(projection, context, flow.memory.rows);
    return projection(context, cross ? flow.memory.rows : x);
  };
  const Var<B> q = (*query_)(context, x);
  const Var<B> k = project(*key_);
  const Var<B> v = project(value_);

  const AttentionOptions options{
      .heads = heads_,
      .sequences = flow.sequences,
      .key_sequences = cross ? flow.memory.sequences.over(k.rows(), "Cross") : flow.sequences,
      .causal = !cross && (flow.causal || form_.window > 0),
      .align = Align::start,
      .scale = scale_,
      .dropout = context(weight_dropout_),
      .key_heads = key_heads_,
      .computed_pairs = context.computed_pairs};
  const MaskInput<B> in{context, x, q, k, options.sequences, options.key_sequences, options.causal, flow.distances};
  const HeldMask<B> held = formula(in);
  Var<B> turned_q = q;
  Var<B> turned_k = k;
  if (rotary_) {
    const Sequences rows = context.stepping() ? Sequences{1} : flow.sequences.over(x.rows(), "rotary positions");
    const Turns<B> turns = rotary_->turns<B>(rows, first_position(context));
    turned_q = rotated(q, turns);
    turned_k = rotated(k, turns);
  }
  if (context.observer != nullptr) show(in, turned_q, turned_k, held, options);
  if (!cross) return attend_to_self(context, this, form_.window, turned_q, turned_k, v, held, options);
  require(context.stream == nullptr || form_.streams,
          "Stream: cross-attention takes no mask here, as the mask would not know the frame's position");
  return apply(in, held, [&](const HeldMask<B>& each) { return attend_to_memory(context, q, k, v, each, options); });
}

template <Backend B>
void AttentionSublayer<B>::show(const MaskInput<B>& in, const Var<B>& q, const Var<B>& k, const HeldMask<B>& held,
                                const AttentionOptions& options) const {
  require(!in.context.stepping(), "Context: an observer needs whole sequences, not a cache or a stream");
  const auto weigh = [&](const HeldMask<B>& each) -> Var<B> {
    return held_weights(q.value(), k.value(), each, options);
  };
  const auto weights = [&]() -> Tensor<B> { return apply(in, held, weigh).value(); };
  const auto mask_alone = [&] {
    AttentionOptions equal_scores = options;
    equal_scores.scale = 0;
    equal_scores.dropout = {};
    return held_weights(q.value(), k.value(), held, equal_scores);
  };
  (*in.context.observer)({name_, form_.kind, form_.role == Role::cross, in.sequences.over(in.q.rows(), "observer"),
                          in.key_sequences.over(in.k.rows(), "observer"), weights, mask_alone});
}

}  // namespace detail
}  // namespace maskattn
