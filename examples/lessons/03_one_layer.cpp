// Lesson 3: self-attention and the feed-forward layer are one layer under two masks (Fan et al. 2021).
#include <iostream>
#include <maskattn/maskattn.hpp>
#include <string>

#include "draw.hpp"

using namespace maskattn;

/// The weights of a model's first sublayer.
struct Borrowed {
  const Module<>& model;

  Tensor<> operator[](const std::string& name) const {
    return model.parameters("encoder.layers.0.0." + name).front().value();
  }

  Var<> project(const std::string& name, const Var<>& x) const {
    return linear(x, (*this)[name + ".weight"], (*this)[name + ".bias"]);
  }
};

/// norm(x + F(attention(q, k, x Wv, mask)) Wo). This one function will be both layers.
Var<> layer(const Borrowed& w, const Var<>& x, const Var<>& q, const Var<>& k, auto mask, Index heads, auto f) {
  const Var mixed = attention(q, k, w.project("value", x), mask, {.heads = heads});
  return layer_norm(x + w.project("output", f(mixed)), w["norm.weight"], w["norm.bias"]);
}

int main() {
  const ModelConfig config{
      .layers = 1, .dim = 16, .heads = 4, .ffn_dim = 64, .norm = Norm::post, .positions = Positions::none};
  const auto x = Tensor<>::normal({8, config.dim}, Rng(0));

  // Self-attention: the mask is all ones, there are several heads, and F does nothing.
  const Encoder<Stack<SAN>> san(config, Rng(1));
  const Borrowed s{san};
  const Var q = s.project("query", x);
  const Var k = s.project("key", x);
  const Var as_san = layer(s, x, q, k, mask::full, config.heads, [](const Var<>& y) { return y; });

  // Feed-forward: the mask is the diagonal, there is one head, and F is ReLU. A row's only weight is 1 whatever its
  // score, so any q and k will do. That is why the layer has none, and looks so unlike attention.
  const Encoder<Stack<FFN>> ffn(config, Rng(1));
  const Var as_ffn = layer({ffn}, x, q, k, mask::diagonal, 1, [](const Var<>& y) { return relu(y); });

  draw("SAN's mask: every token sees all.", attention_weights(q, k, mask::full, {.scale = 0}));
  draw("FFN's mask: every token sees itself.", attention_weights(q, k, mask::diagonal, {.scale = 0}));
  const double san_gap = max(abs(as_san - san({}, x))).item();
  const double ffn_gap = max(abs(as_ffn - ffn({}, x))).item();
  std::cout << "\nOur one function is within " << san_gap << " of the library's SAN, and " << ffn_gap
            << " of its FFN.\nThese are the two extremes. The next lesson looks between them.\n";
  return san_gap < 1e-5 && ffn_gap < 1e-5 ? 0 : 1;
}
