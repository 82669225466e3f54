// The sizes of published models. `pipeline/recipe.hpp` adds how each is trained and decoded.
#pragma once

#include "maskattn/layers/config.hpp"

namespace maskattn::presets {

/// For a corpus such as Multi30k, on a few cores: the size of Wu et al. (2021), with DMAN on both sides.
inline ModelConfig tiny() { return {.layers = 4, .dim = 128, .heads = 4, .ffn_dim = 256, .dropout = 0.2}; }

/// Fan et al. (2021) for WMT14. FFN is half the Transformer's width, which pays for DMAN's parameters.
inline ModelConfig base() {
  return {.layers = 6,
          .dim = 512,
          .heads = 8,
          .ffn_dim = 1024,
          .vocabulary = 37000,
          .attention_activation = Activation::relu,
          .reach = 1024,
          .dropout = 0.1,
          .attention_dropout = 0.1,
          .inner_dropout = 0.1};
}

/// Fan et al. (2021) for IWSLT14, with DMAN in the encoder only.
inline ModelConfig small() {
  ModelConfig config = base();
  config.heads = 4;
  config.ffn_dim = 512;
  config.vocabulary = 10152;
  config.dropout = 0.3;
  config.decoder_stack = "san,ffn";
  return config;
}

inline ModelConfig big() {
  ModelConfig config = base();
  config.dim = 1024;
  config.heads = 16;
  config.ffn_dim = 2048;
  config.dropout = 0.3;
  return config;
}

/// Fan et al. (2021) for CNN/DailyMail and Gigaword.
inline ModelConfig summary() {
  ModelConfig config = base();
  config.dim = 768;
  config.heads = 12;
  config.ffn_dim = 1536;
  config.vocabulary = 32000;
  config.norm = Norm::post;
  config.positions = Positions::learned;
  config.input_norm = true;
  config.activation = config.attention_activation = Activation::gelu;
  return config;
}

inline ModelConfig transformer_tiny() {
  ModelConfig config = tiny();
  config.stack = "san,ffn";
  return config;
}

/// Vaswani et al. (2017).
inline ModelConfig transformer_base() {
  return {.layers = 6,
          .dim = 512,
          .heads = 8,
          .ffn_dim = 2048,
          .vocabulary = 37000,
          .norm = Norm::post,
          .stack = "san,ffn"};
}

/// The Transformer with as many parameters as `small`.
inline ModelConfig transformer_small() {
  ModelConfig config = transformer_base();
  config.heads = 4;
  config.ffn_dim = 1024;
  config.vocabulary = 10152;
  config.dropout = 0.3;
  return config;
}

inline ModelConfig transformer_big() {
  ModelConfig config = transformer_base();
  config.dim = 1024;
  config.heads = 16;
  config.ffn_dim = 4096;
  config.dropout = 0.3;
  return config;
}

}  // namespace maskattn::presets
