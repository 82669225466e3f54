// BART and Marian: their config.json as a `ModelConfig` and back, and the names of their tensors.
#pragma once

#include <string>
#include <vector>

#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// Marian is BART with fixed positions, and no norm after them.
inline ModelConfig bart_model(const ConfigFields& c, bool marian) {
  const auto of_both_sides = [&](const std::string& key) {
    const auto encoder = c.get<Index>("encoder_" + key);
    require(encoder == c.get<Index>("decoder_" + key), c.file(), ": encoder_", key, " and decoder_", key,
            " differ, which is not supported");
    return encoder;
  };
  const auto vocabulary = c.get<Index>("vocab_size");
  const bool shares = !marian || c.get("share_encoder_decoder_embeddings", true);
  require(shares || c.get("decoder_vocab_size", vocabulary) == vocabulary, c.file(),
          ": decoder_vocab_size differs from vocab_size, and a vocabulary for each side is not supported");
  return {.layers = c.get<Index>("encoder_layers"),
          .dim = c.get<Index>("d_model"),
          .heads = of_both_sides("attention_heads"),
          .ffn_dim = of_both_sides("ffn_dim"),
          .decoder_layers = c.get<Index>("decoder_layers"),
          .vocabulary = vocabulary,
          .norm = Norm::post,
          .positions = marian ? Positions::sinusoid_halves : Positions::learned,
          .max_positions = c.get<Index>("max_position_embeddings", 1024),
          .activation = activation_named(c.get<std::string>("activation_function", "gelu"), c.file()),
          .dropout = c.get("dropout", 0.1),
          .attention_dropout = c.get("attention_dropout", 0.0),
          .inner_dropout = c.get("activation_dropout", 0.0),
          .stack = "san,ffn",
          .decoder_stack = "san,cross,ffn",
          .input_norm = !marian,
          .scale_embeddings = c.get("scale_embedding", false),
          .output_bias = true,
          .start_token = c.get<Token>("decoder_start_token_id", marian ? c.get<Token>("pad_token_id") : 2),
          .end_token = end_token_of(c, marian ? 0 : 2)};
}

inline Json bart_config(const ModelConfig& model, bool marian) {
  Json json{{"architectures", Json::array({marian ? "MarianMTModel" : "BartForConditionalGeneration"})},
            {"encoder_layers", model.layers},
            {"decoder_layers", model.decoder_layers},
            {"encoder_attention_heads", model.heads},
            {"decoder_attention_heads", model.heads},
            {"encoder_ffn_dim", model.ffn_dim},
            {"decoder_ffn_dim", model.ffn_dim},
            {"max_position_embeddings", model.max_positions},
            {"activation_function", name_of_activation(model.activation)},
            {"dropout", model.dropout},
            {"attention_dropout", model.attention_dropout},
            {"activation_dropout", model.inner_dropout},
            {"scale_embedding", model.scale_embeddings}};
  if (marian) json["share_encoder_decoder_embeddings"] = model.tie_embeddings;
  return json;
}

inline constexpr const char* output_bias_name = "final_logits_bias";

inline std::string positions_name(const std::string& root, const std::string& side) {
  return root + side + ".embed_positions.weight";
}

inline TensorPlaces bart_places(Subwords family, const ModelConfig& model, const std::string& root) {
  const auto attention = [](const std::string& kind) {
    return NamePairs{{"query", kind + ".q_proj"},
                     {"key", kind + ".k_proj"},
                     {"value", kind + ".v_proj"},
                     {"output", kind + ".out_proj"},
                     {"norm", kind + "_layer_norm"}};
  };
  const NamePairs ffn{{"value", "fc1"}, {"output", "fc2"}, {"norm", "final_layer_norm"}};

  TensorPlaces places;
  places["output.bias"] = TensorPlace{.name = output_bias_name, .as_row = true};
  const auto place_layer = [&](const std::string& ours, const std::string& theirs) {
    for (const char* part : {".weight", ".bias"}) places[ours + part] = {root + theirs + part};
  };
  const auto place_side = [&](const std::string& side, Index blocks, const std::vector<NamePairs>& sublayers) {
    if (model.positions == Positions::learned) {
      places[side + ".positions.weight"] = {positions_name(root, side), family == Subwords::bart ? 2 : 0};
    }
    if (model.input_norm) place_layer(side + ".input_norm", side + ".layernorm_embedding");
    for (Index block = 0; block < blocks; ++block) {
      const std::string layer = concat(side, ".layers.", block, '.');
      for (std::size_t i = 0; i < sublayers.size(); ++i) {
        for (const auto& [ours, theirs] : sublayers[i]) place_layer(concat(layer, i, '.', ours), layer + theirs);
      }
    }
  };
  place_side("encoder", model.layers, {attention("self_attn"), ffn});
  place_side("decoder", model.decoder_layers, {attention("self_attn"), attention("encoder_attn"), ffn});
  return places;
}

}  // namespace maskattn::detail
