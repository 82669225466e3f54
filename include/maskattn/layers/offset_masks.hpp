// Sublayers that weigh a key by its offset and the head alone: ALiBi, an adaptive span, and T5's bias.
#pragma once

#include <string>

#include "maskattn/autodiff/mask_tables.hpp"
#include "maskattn/layers/mask_attention.hpp"

namespace maskattn {

template <Backend B>
struct AlibiMask {
  static std::string name() { return "alibi"; }
  Tensor<B> slopes;
  explicit AlibiMask(const MaskSetup<B>& setup) : slopes(alibi_slopes<B>(setup.heads)) {}
  auto operator()(const MaskInput<B>& /*in*/) const { return mask::alibi(slopes); }
};

/// Head h has the span reach sigmoid(z[h]), which stays in range without clamping, and a ramp of reach / 4.
template <Backend B>
struct SpanMask {
  static std::string name() { return "span"; }
  Parameter<B> z;
  double reach;
  explicit SpanMask(const MaskSetup<B>& setup)
      : z(setup.parameter("span", {setup.heads}, init::constant(0))), reach(static_cast<double>(setup.config.reach)) {}
  auto operator()(const MaskInput<B>& in) const { return mask::span(Var<B>(reach * sigmoid(in(z))), reach / 4); }
};

/// T5's buckets, which all go to the past in a causal flow. Unlike in T5, each sublayer has its own table.
template <Backend B>
struct BucketMask {
  static std::string name() { return "t5"; }
  Parameter<B> table;
  Tensor<B> both_ways = t5_buckets<B>();
  Tensor<B> past_only = t5_buckets<B>({.bidirectional = false});
  explicit BucketMask(const MaskSetup<B>& setup)
      : table(setup.parameter("bucket", {BucketOptions().count, setup.heads}, init::constant(0))) {}
  auto operator()(const MaskInput<B>& in) const {
    return mask::relative_bias(in(table), in.causal ? past_only : both_ways);
  }
};

using ALiBi = MaskAttention<AlibiMask>;
using AdaptiveSpan = MaskAttention<SpanMask>;
using T5Bias = MaskAttention<BucketMask>;

}  // namespace maskattn
