// The projection that makes a sublayer's queries or its keys.
#pragma once

#include <optional>

#include "maskattn/layers/linear.hpp"
#include "maskattn/ops/reshape.hpp"

namespace maskattn::detail {

/// A linear layer. With the setting `qk_norm` an RMS norm over each head follows, whose gain all heads share.
template <Backend B>
class HeadProjection {
 public:
  HeadProjection(const MaskSetup<B>& setup, Index columns, const Initializer& initial)
      : linear_(setup, setup.dim, columns, initial, setup.config.biases || setup.config.qkv_biases),
        width_(setup.head_width()) {
    if (setup.config.qk_norm) norm_.emplace(setup / "norm", width_, setup.config.norm_epsilon);
  }

  Var<B> operator()(const Context<B>& context, const Var<B>& x) const {
    Var<B> y = linear_(context, x);
    if (!norm_) return y;
    return reshape((*norm_)(context, reshape(y, {y.shape().size() / width_, width_})), y.shape());
  }

  Parameters<B> parameters() const {
    Parameters<B> all = linear_.parameters();
    if (norm_) all.push_back(norm_->parameters().front());
    return all;
  }

 private:
  Linear<B> linear_;
  Index width_;
  std::optional<RmsNorm<B>> norm_;
};

}  // namespace maskattn::detail
