// A whole sublayer that uses all that one may: two calls of attention, their merger, rotary positions and state.
#pragma once

#include <maskattn/generic.hpp>
#include <string>

namespace support {

using namespace maskattn;

/// Recent keys with positions and a cap, and older ones without, under one softmax. Each row adds up those before it.
template <Backend B>
class NearAndFar {
 public:
  static std::string name() { return "near_and_far"; }

  explicit NearAndFar(const MaskSetup<B>& setup)
      : heads_(setup.heads),
        rotary_(setup.head_width()),
        project_(setup / "project", setup.dim, setup.dim),
        sink_(setup.parameter("sink", {setup.heads}, init::normal())) {}

  Var<B> operator()(const Context<B>& context, const Var<B>& x, const Flow<B>& flow) const {
    const auto add_row = [&](const Tensor<B>& before) -> Tensor<B> { return before + x.value(); };
    const Var<B> total = context.stepping() ? carry(context, this, x.shape(), add_row) : cumsum(x, flow.sequences);
    const Var<B> h = project_(context, x + tanh(total / 8));
    const Var<B> turned = rotary_(h, flow.sequences, first_position(context));
    const AttentionOptions options{.heads = heads_, .sequences = flow.sequences, .causal = flow.causal};
    const auto part = [&](const void* owner, const Var<B>& qk, double side, const Var<B>& sink) {
      const auto formula = (side * (abs(pos::offset) - 3.5) < 0) * mask::softcap(2) * mask::sink(sink);
      return attention_with_lse(context, {owner}, qk, qk, x, formula, options);
    };
    return x + merge_attention(part(&rotary_, turned, 1, context(sink_)), part(&project_, h, -1, -context(sink_))).y;
  }

 private:
  Index heads_;
  Rotary rotary_;
  Linear<B> project_;
  Parameter<B> sink_;
};

}  // namespace support
