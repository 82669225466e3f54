// GPT-2. Its matrices are stored as [in, out], and q, k and v as one.
#pragma once

#include "maskattn/pretrained/stack_family.hpp"

namespace maskattn::detail {

inline StackFamily gpt2_family() {
  const auto matrix = [](const char* name, Index part = 0, Index parts = 1) {
    return TensorPlace{.name = name, .part = part, .parts = parts, .transposed = true};
  };
  return {.id = Subwords::gpt2,
          .classes = "GPT2",
          .lm_class = "LMHeadModel",
          .root = "transformer.",
          .model = {.layers = 12,
                    .dim = 768,
                    .heads = 12,
                    .vocabulary = 50257,
                    .positions = Positions::learned,
                    .activation = Activation::gelu_tanh,
                    .attention_dropout = 0.1,
                    .stack = "san,ffn",
                    .scale_embeddings = false,
                    .end_token = 50256},
          .keys = {{"layers", "n_layer"},
                   {"dim", "n_embd"},
                   {"heads", "n_head"},
                   {"ffn_dim", "n_inner"},
                   {"vocabulary", "vocab_size"},
                   {"max_positions", "n_positions"},
                   {"tie_output", "tie_word_embeddings"},
                   {"activation", "activation_function"},
                   {"dropout", "resid_pdrop"},
                   {"attention_dropout", "attn_pdrop"},
                   {"norm_epsilon", "layer_norm_epsilon"},
                   {"scale_scores", "scale_attn_weights"}},
          .aliases = {{"hidden_size", "n_embd"},
                      {"max_position_embeddings", "n_positions"},
                      {"num_attention_heads", "n_head"},
                      {"num_hidden_layers", "n_layer"}},
          .fixed = {{"scale_attn_by_inverse_layer_idx", false}, {"add_cross_attention", false}},
          .read = [](ModelConfig& model, const ConfigFields& c) { model.ffn_dim = c.get("n_inner", 4 * model.dim); },
          .write =
              [](const ModelConfig& model) {
                return Json{{"embd_pdrop", model.dropout}};
              },
          .layers = {{"embedding", {"wte"}},
                     {"decoder.positions", {"wpe"}},
                     {"decoder.layers.#.0.norm", {"h.#.ln_1"}},
                     {"decoder.layers.#.0.query", matrix("h.#.attn.c_attn", 0, 3)},
                     {"decoder.layers.#.0.key", matrix("h.#.attn.c_attn", 1, 3)},
                     {"decoder.layers.#.0.value", matrix("h.#.attn.c_attn", 2, 3)},
                     {"decoder.layers.#.0.output", matrix("h.#.attn.c_proj")},
                     {"decoder.layers.#.1.norm", {"h.#.ln_2"}},
                     {"decoder.layers.#.1.value", matrix("h.#.mlp.c_fc")},
                     {"decoder.layers.#.1.output", matrix("h.#.mlp.c_proj")},
                     {"decoder.norm", {"ln_f"}}}};
}

}  // namespace maskattn::detail
