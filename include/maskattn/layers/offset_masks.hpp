// Sublayers that weigh a key by its offset and the head alone: ALiBi, an adaptive span, and T5's bias.
#pragma once

#include <string>

#include "maskattn/attention/mask_tables.hpp"
#include "maskattn/layers/mask_attention.hpp"
#include "maskattn/ops/embedding.hpp"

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

/// T5's buckets, which all go to the past in a causal flow. It is `mask::relative_bias`, with the table spread over the
/// offsets beforehand, so that the kernel loads what it would otherwise gather.
template <Backend B>
class BucketMask {
 public:
  static std::string name() { return "t5"; }

  explicit BucketMask(const MaskSetup<B>& setup)
      : table_((setup.config.share_buckets && setup.side != nullptr ? *setup.side : setup)
                   .shared_parameter("bucket", {setup.config.buckets, setup.heads}, init::constant(0))),
        both_ways_(buckets(setup.config, true)),
        past_only_(buckets(setup.config, false)) {}

  auto operator()(const MaskInput<B>& in) const {
    return exp(per_offset(embedding(in(table_), in.causal ? past_only_ : both_ways_)));
  }

 private:
  static Tokens buckets(const ModelConfig& config, bool bidirectional) {
    const auto all = t5_buckets<B>({config.buckets, config.bucket_reach, bidirectional}).to_vector();
    return {all.begin(), all.end()};
  }

  Parameter<B> table_;
  Tokens both_ways_;
  Tokens past_only_;
};

using ALiBi = MaskAttention<AlibiMask>;
using AdaptiveSpan = MaskAttention<SpanMask>;
using T5Bias = MaskAttention<BucketMask>;

}  // namespace maskattn
