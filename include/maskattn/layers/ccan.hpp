// Context-aware cross-attention (Ding et al. 2020): a gate adds weight to the neighbours of the best source word.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "maskattn/layers/mask_attention.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn {
namespace detail {

template <Backend B>
class ContextAwareMask {
 public:
  static std::string name() { return "ccan"; }
  static constexpr bool ignores_query_position = true;

  explicit ContextAwareMask(const MaskSetup<B>& setup)
      : heads_(setup.heads),
        key_heads_(setup.key_heads()),
        radius_(setup.config.ccan_window),
        gate_(setup.parameter("gate", {setup.head_width()}, init::normal(0.02))),
        gate_bias_(setup.parameter("gate_bias", {1}, init::constant(0))) {}

  auto operator()(const MaskInput<B>& in) const {
    const AttentionOptions options{
        .heads = heads_, .sequences = in.sequences, .key_sequences = in.key_sequences, .key_heads = key_heads_};
    const Tensor<B> centre = best_keys_in_memory(in.context, in.q.value(), in.k.value(), options);
    return abs(pos::key - per_query(centre)) <= radius_;
  }

  /// The halves are outputs or weights. Either way each query and head has a run of numbers, which takes one gate.
  Var<B> mix(const MaskInput<B>& in, const Var<B>& global, const Var<B>& local) const {
    const Index rows = in.q.rows() * heads_;
    const auto by_head = [rows](const Var<B>& x) {
      return reshape(x, {rows, x.shape().size() / std::max<Index>(rows, 1)});
    };
    const Index width = gate_.shape().size();
    const Var<B> logit = reshape(matmul(reshape(in.q, {rows, width}), in(gate_)), {rows, 1});
    const Var<B> g = sigmoid(logit / std::sqrt(static_cast<double>(width)) + in(gate_bias_));
    return reshape(g * by_head(global) + (1 - g) * by_head(local), global.shape());
  }

 private:
  Index heads_;
  Index key_heads_;
  Index radius_;
  Parameter<B> gate_;
  Parameter<B> gate_bias_;
};

}  // namespace detail

/// Takes `Cross`'s place, and has its parameters besides `mask.gate` (w) and `mask.gate_bias` (b). In each head,
///
///     A = g softmax(e) + (1 - g) softmax(e over |s - c| <= ModelConfig::ccan_window)
///     g = sigmoid(q . w / sqrt(dk) + b)
///
/// where c is the key with the highest score e, and the first such if there is a tie. No gradient passes through c.
using CCAN = MaskAttention<detail::ContextAwareMask, Role::cross>;

}  // namespace maskattn
