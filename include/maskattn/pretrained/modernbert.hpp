// ModernBERT. Every third block attends to all tokens, and the others under a band.
#pragma once

#include <algorithm>
#include <string>

#include "maskattn/pretrained/rope.hpp"
#include "maskattn/pretrained/stack_family.hpp"

namespace maskattn::detail {

/// The distance between two blocks that attend to all tokens.
inline Index period_of_full_attention(const ConfigFields& c, Index layers) {
  const Json types = c["layer_types"];
  if (types.is_null()) return c.get<Index>("global_attn_every_n_layers", 3);
  require(types.is_array() && std::ssize(types) == layers, c.file(), ": layer_types must list all ", layers, " layers");
  const Index period = std::find(types.begin() + 1, types.end(), "full_attention") - types.begin();
  for (Index i = 0; i < layers; ++i) {
    require(types[i] == (i % period == 0 ? "full_attention" : "sliding_attention"), c.file(),
            ": layer_types is supported only with full_attention in every n-th layer, from the first on");
  }
  return period;
}

inline void read_modernbert(ModelConfig& model, const ConfigFields& c) {
  const Index period = period_of_full_attention(c, model.layers);
  require(period > 0, c.file(), ": global_attn_every_n_layers is ", period);
  model.stack = DepthChoice{"san", period, band_named(c.get<Index>("local_attention", 128) / 2), true}.text() + ",ffn";

  if (c.is_null("local_rope_theta")) model.rotary_band_base = model.rotary_base;
  const ConfigFields ropes(c.has("rope_parameters") ? c["rope_parameters"] : Json::object(), c.file());
  ModelConfig in_band{.rotary_base = model.rotary_band_base};
  read_rope(in_band, ropes["sliding_attention"], c.file());
  read_rope(model, ropes["full_attention"], c.file());
  model.rotary_band_base = in_band.rotary_base;
  require(!c.has("rope_scaling") && model.rotary_scaling == RotaryScaling::none &&
              in_band.rotary_scaling == RotaryScaling::none,
          c.file(), ": rope_scaling, or a rope_type other than default, is not supported for modernbert");

  HeadConfig& head = model.head;
  if (head.labels.empty()) return;
  head.dense_bias = c.get("classifier_bias", false);
  head.dense_activation = activation_named(c.get<std::string>("classifier_activation", "gelu"), c.file());
  const auto pooling = c.get<std::string>("classifier_pooling", "cls");
  require(pooling == "cls" || pooling == "mean", c.file(), ": classifier_pooling must be cls or mean");
  if (!head.poolings().empty()) head.pooling = pooling == "cls" ? "first" : "mean";
}

inline Json write_modernbert(const ModelConfig& model) {
  const HeadConfig& head = model.head;
  Json json{{"classifier_pooling", head.pooling == "first" ? "cls" : "mean"}};
  if (!head.labels.empty()) {
    json["classifier_bias"] = head.dense_bias;
    json["classifier_activation"] = name_of_activation(head.dense_activation);
  }
  if (const auto choice = DepthChoice::parse(split_names(model.stack).front())) {
    json["global_attn_every_n_layers"] = choice->count;
    json["local_attention"] = 2 * radius_of_band(choice->upper);
  }
  return json;
}

inline StackFamily modernbert_family() {
  const auto head = [](const char* pooling) -> FamilyHead {
    return {{.pooling = pooling, .dense_bias = false, .dense_activation = Activation::gelu, .dense_norm = true},
            true,
            {{"head.dense", {"head.dense"}}, {"head.norm", {"head.norm"}}, {"head.output", {"classifier"}}}};
  };
  return {.id = Subwords::modernbert,
          .classes = "ModernBert",
          .root = "model.",
          .model = {.layers = 22,
                    .dim = 768,
                    .heads = 12,
                    .ffn_dim = 1152,
                    .vocabulary = 50368,
                    .positions = Positions::rotary,
                    .max_positions = 8192,
                    .activation = Activation::gelu,
                    .dropout = 0,
                    .input_norm = true,
                    .biases = false,
                    .gated = true,
                    .scale_embeddings = false,
                    .rotary_base = 160000,
                    .norm_bias = false,
                    .first_norm = false,
                    .rotary_band_base = 10000},
          .keys = with_usual_sizes({{"activation", "hidden_activation"},
                                    {"dropout", "embedding_dropout"},
                                    {"attention_dropout", "attention_dropout"},
                                    {"inner_dropout", "mlp_dropout"},
                                    {"norm_epsilon", "norm_eps"},
                                    {"norm_bias", "norm_bias"},
                                    {"biases", "attention_bias"},
                                    {"biases", "mlp_bias"},
                                    {"rotary_base", "global_rope_theta"},
                                    {"rotary_band_base", "local_rope_theta"}}),
          .follows = {"layer_types"},
          .read = read_modernbert,
          .write = write_modernbert,
          .layers = {{"embedding", {"embeddings.tok_embeddings"}},
                     {"encoder.input_norm", {"embeddings.norm"}},
                     {"encoder.layers.#.0.norm", {"layers.#.attn_norm"}},
                     {"encoder.layers.#.0.query", {.name = "layers.#.attn.Wqkv", .part = 0, .parts = 3}},
                     {"encoder.layers.#.0.key", {.name = "layers.#.attn.Wqkv", .part = 1, .parts = 3}},
                     {"encoder.layers.#.0.value", {.name = "layers.#.attn.Wqkv", .part = 2, .parts = 3}},
                     {"encoder.layers.#.0.output", {"layers.#.attn.Wo"}},
                     {"encoder.layers.#.1.norm", {"layers.#.mlp_norm"}},
                     {"encoder.layers.#.1.value", {.name = "layers.#.mlp.Wi", .part = 0, .parts = 2}},
                     {"encoder.layers.#.1.gate", {.name = "layers.#.mlp.Wi", .part = 1, .parts = 2}},
                     {"encoder.layers.#.1.output", {"layers.#.mlp.Wo"}},
                     {"encoder.norm", {"final_norm"}}},
          .text_head = head("mean"),
          .token_head = head("none")};
}

}  // namespace maskattn::detail
