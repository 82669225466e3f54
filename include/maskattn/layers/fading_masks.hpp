// Sublayers whose masks learn how fast to fade. Where they fade, attention takes time linear in the length.
#pragma once

#include <cmath>
#include <string>

#include "maskattn/attention/forget.hpp"
#include "maskattn/layers/mask_attention.hpp"

namespace maskattn {

/// DMAN's mask times exp(-rate[h] d), where d is the distance beyond `reach`. The rates start near ALiBi's slopes.
template <Backend B>
class FadingMask : DynamicMask<B> {
 public:
  static std::string name() { return "dman:fading"; }

  explicit FadingMask(const MaskSetup<B>& setup)
      : DynamicMask<B>(setup),
        reach_(setup.config.reach),
        log_rate_(setup.parameter("log_rate", {setup.heads}, [](const Rng&, const Shape& heads, Index h) {
          return std::log(256.0) * -static_cast<double>(h + 1) / static_cast<double>(heads.size());
        })) {}

  auto operator()(const MaskInput<B>& in) const {
    return DynamicMask<B>::operator()(in) * mask::fading(Var<B>(exp(in(log_rate_))), reach_);
  }

 private:
  Index reach_;
  Parameter<B> log_rate_;
};

/// The Forgetting Transformer (Lin et al. 2025): position t multiplies the weights of all earlier keys by its gate,
/// sigmoid(x_t . w[h] + b[h]).
template <Backend B>
class ForgetMask {
 public:
  static std::string name() { return "forget"; }

  explicit ForgetMask(const MaskSetup<B>& setup) : gate_(setup / "gate", setup.dim, setup.heads, init::normal(0.02)) {}

  auto operator()(const MaskInput<B>& in) const {
    return mask::forget(in.context, this, -softplus(-gate_(in.context, in.x)), in.sequences);
  }

 private:
  Linear<B> gate_;
};

using FadingDMAN = MaskAttention<FadingMask>;
using ForgettingSAN = MaskAttention<ForgetMask>;

}  // namespace maskattn
