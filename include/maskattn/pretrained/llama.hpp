// Llama, and two families that add one thing to it: Mistral a window, and Qwen2 biases on q, k and v.
#pragma once

#include <string>

#include "maskattn/pretrained/rope.hpp"
#include "maskattn/pretrained/stack_family.hpp"

namespace maskattn::detail {

inline void read_llama(ModelConfig& model, const ConfigFields& c) {
  if (c.is_null("num_key_value_heads")) model.key_heads = 0;
  read_rope(model, c[is_set(c["rope_scaling"]) ? "rope_scaling" : "rope_parameters"], c.file());
}

inline Json write_llama(const ModelConfig& model) {
  return {{"num_key_value_heads", model.key_heads > 0 ? model.key_heads : model.heads},
          {"head_dim", model.head_width()},
          {"rope_scaling", rope_scaling_of(model)}};
}

/// Their window counts the query's own position. Where no query sees a later key, it is a band. Nothing is no window.
inline std::string attention_in_window(const ConfigFields& c) {
  return c.is_null("sliding_window") ? "san" : band_named(c.get<Index>("sliding_window", 4096) - 1);
}
inline Json window_of(const std::string& attention) {
  return attention == "san" ? Json() : Json(radius_of_band(attention) + 1);
}

/// What the three have in common.
inline StackFamily llama_like(Subwords id, const char* classes) {
  return {.id = id,
          .classes = classes,
          .lm_class = "ForCausalLM",
          .root = "model.",
          .model = {.layers = 32,
                    .dim = 4096,
                    .heads = 32,
                    .ffn_dim = 11008,
                    .vocabulary = 32000,
                    .positions = Positions::rotary,
                    .max_positions = 2048,
                    .activation = Activation::silu,
                    .dropout = 0,
                    .stack = "san,ffn",
                    .norm_kind = NormKind::rms,
                    .norm_epsilon = 1e-6,
                    .biases = false,
                    .gated = true,
                    .scale_embeddings = false,
                    .tie_output = false},
          .keys = with_usual_sizes({{"key_heads", "num_key_value_heads"},
                                    {"head_dim", "head_dim"},
                                    {"tie_output", "tie_word_embeddings"},
                                    {"activation", "hidden_act"},
                                    {"attention_dropout", "attention_dropout"},
                                    {"norm_epsilon", "rms_norm_eps"},
                                    {"rotary_base", "rope_theta"}}),
          .fixed = {{"partial_rotary_factor", 1.0}},
          .read = read_llama,
          .write = write_llama,
          .layers = {{"embedding", {"embed_tokens"}},
                     {"decoder.layers.#.0.norm", {"layers.#.input_layernorm"}},
                     {"decoder.layers.#.0.query", {"layers.#.self_attn.q_proj"}},
                     {"decoder.layers.#.0.key", {"layers.#.self_attn.k_proj"}},
                     {"decoder.layers.#.0.value", {"layers.#.self_attn.v_proj"}},
                     {"decoder.layers.#.0.output", {"layers.#.self_attn.o_proj"}},
                     {"decoder.layers.#.1.norm", {"layers.#.post_attention_layernorm"}},
                     {"decoder.layers.#.1.value", {"layers.#.mlp.gate_proj"}},  // which the activation follows
                     {"decoder.layers.#.1.gate", {"layers.#.mlp.up_proj"}},
                     {"decoder.layers.#.1.output", {"layers.#.mlp.down_proj"}},
                     {"decoder.norm", {"norm"}}}};
}

inline StackFamily llama_family() {
  StackFamily family = llama_like(Subwords::llama, "Llama");
  family.keys.insert(family.keys.end(), {{"biases", "attention_bias"}, {"biases", "mlp_bias"}});
  return family;
}

inline StackFamily mistral_family() {
  StackFamily family = llama_like(Subwords::mistral, "Mistral");
  family.model.ffn_dim = 14336;
  family.model.key_heads = 8;
  family.model.max_positions = 131072;
  family.follows = {"sliding_window"};
  family.read = [](ModelConfig& model, const ConfigFields& c) {
    read_llama(model, c);
    model.stack = attention_in_window(c) + ",ffn";
  };
  family.write = [](const ModelConfig& model) {
    Json json = write_llama(model);
    json["sliding_window"] = window_of(split_names(model.stack).front());
    return json;
  };
  return family;
}

/// Its window is off unless it is asked for, and then spares the lower blocks.
inline void read_qwen2(ModelConfig& model, const ConfigFields& c) {
  read_llama(model, c);
  const std::string upper = c.get("use_sliding_window", false) ? attention_in_window(c) : "san";
  const Index lower = upper == "san" ? model.layers : c.get<Index>("max_window_layers", 28);
  if (lower < model.layers) model.stack = DepthChoice{"san", lower, upper}.text() + ",ffn";
  Json types = Json::array();
  for (Index i = 0; i < model.layers; ++i) types.push_back(i < lower ? "full_attention" : "sliding_attention");
  require(!c.has("layer_types") || c["layer_types"] == types, c.file(),
          ": layer_types is supported only as it follows from use_sliding_window and max_window_layers");
}

inline Json write_qwen2(const ModelConfig& model) {
  Json json = write_llama(model);
  const auto choice = DepthChoice::parse(split_names(model.stack).front());
  json["use_sliding_window"] = choice.has_value();
  if (choice) json.update({{"sliding_window", window_of(choice->upper)}, {"max_window_layers", choice->count}});
  return json;
}

inline StackFamily qwen2_family() {
  StackFamily family = llama_like(Subwords::qwen2, "Qwen2");
  family.model.ffn_dim = 22016;
  family.model.key_heads = 32;
  family.model.vocabulary = 151936;
  family.model.max_positions = 32768;
  family.model.qkv_biases = true;
  family.follows = {"sliding_window", "layer_types"};
  family.read = read_qwen2;
  family.write = write_qwen2;
  return family;
}

}  // namespace maskattn::detail
