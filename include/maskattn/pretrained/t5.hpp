// T5 and Flan-T5: their config.json as a `ModelConfig` and back, and the names of their tensors.
#pragma once

#include <string>
#include <vector>

#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

inline ModelConfig t5_model(const ConfigFields& c) {
  const auto feed_forward = c.get<std::string>("feed_forward_proj", "relu");
  const bool gated = feed_forward.starts_with("gated-");
  const std::string activation = feed_forward == "gated-gelu" ? "gelu_new" : feed_forward.substr(gated ? 6 : 0);
  const double dropout = c.get("dropout_rate", 0.1);
  const bool tied = c.get("tie_word_embeddings", true);
  const bool scaled = written_before_5(c) ? tied : c.get("scale_decoder_outputs", tied);
  return {.layers = c.get<Index>("num_layers"),
          .dim = c.get<Index>("d_model"),
          .heads = c.get<Index>("num_heads"),
          .ffn_dim = c.get<Index>("d_ff"),
          .decoder_layers = c.get("num_decoder_layers", c.get<Index>("num_layers")),
          .vocabulary = c.get<Index>("vocab_size"),
          .norm = Norm::pre,
          .positions = Positions::none,
          .max_positions = 16384,  // T5 itself has no limit
          .activation = activation_named(c.get("dense_act_fn", activation), c.file()),
          .dropout = dropout,
          .attention_dropout = dropout,
          .inner_dropout = dropout,
          .stack = "t5,ffn",
          .decoder_stack = "t5,cross,ffn",
          .head_dim = c.get<Index>("d_kv"),
          .norm_kind = NormKind::rms,
          .norm_epsilon = c.get("layer_norm_epsilon", 1e-6),
          .biases = false,
          .gated = c.get("is_gated_act", gated),
          .scale_scores = false,
          .scale_embeddings = false,
          .scale_output = scaled,
          .buckets = c.get<Index>("relative_attention_num_buckets", 32),
          .bucket_reach = c.get<Index>("relative_attention_max_distance", 128),
          .share_buckets = true,
          .start_token = c.get("decoder_start_token_id", c.get<Token>("pad_token_id", 0)),
          .end_token = end_token_of(c, 1),
          .final_dropout = true};
}

/// In transformers 4 the last states are scaled just if the output layer is tied, so `model` must have both or neither.
inline Json t5_config(const ModelConfig& model) {
  const std::string activation = name_of_activation(model.activation);
  const bool is_flan = model.gated && model.activation == Activation::gelu_tanh;
  return {{"architectures", Json::array({"T5ForConditionalGeneration"})},
          {"num_layers", model.layers},
          {"num_decoder_layers", model.decoder_layers},
          {"num_heads", model.heads},
          {"d_kv", model.head_dim},
          {"d_ff", model.ffn_dim},
          {"feed_forward_proj", is_flan ? "gated-gelu" : (model.gated ? "gated-" : "") + activation},
          {"dense_act_fn", activation},
          {"dropout_rate", model.dropout},
          {"layer_norm_epsilon", model.norm_epsilon},
          {"relative_attention_num_buckets", model.buckets},
          {"relative_attention_max_distance", model.bucket_reach}};
}

inline TensorPlaces t5_places(const ModelConfig& model) {
  const auto attention = [](const std::string& kind) {
    return NamePairs{{"query", kind + ".q"}, {"key", kind + ".k"}, {"value", kind + ".v"}, {"output", kind + ".o"}};
  };
  NamePairs ffn{{"value", model.gated ? "DenseReluDense.wi_0" : "DenseReluDense.wi"}, {"output", "DenseReluDense.wo"}};
  if (model.gated) ffn.emplace_back("gate", "DenseReluDense.wi_1");

  TensorPlaces places;
  const auto place_side = [&](const std::string& side, Index blocks, std::vector<NamePairs> sublayers) {
    places[side + ".bucket"] = {side + ".block.0.layer.0.SelfAttention.relative_attention_bias.weight"};
    places[side + ".norm.weight"] = {side + ".final_layer_norm.weight"};
    for (std::size_t i = 0; i < sublayers.size(); ++i) {
      sublayers[i].emplace_back("norm", "layer_norm");
      for (Index block = 0; block < blocks; ++block) {
        for (const auto& [ours, theirs] : sublayers[i]) {
          places[concat(side, ".layers.", block, '.', i, '.', ours, ".weight")] = {
              concat(side, ".block.", block, ".layer.", i, '.', theirs, ".weight")};
        }
      }
    }
  };
  place_side("encoder", model.layers, {attention("SelfAttention"), ffn});
  place_side("decoder", model.decoder_layers, {attention("SelfAttention"), attention("EncDecAttention"), ffn});
  return places;
}

}  // namespace maskattn::detail
