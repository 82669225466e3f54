// BART and Marian: their config.json as a `ModelConfig`, and the names of their tensors.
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
  require(c.get("share_encoder_decoder_embeddings", true), c.file(),
          ": share_encoder_decoder_embeddings is false, and a vocabulary for each side is not supported");
  return {.layers = c.get<Index>("encoder_layers"),
          .dim = c.get<Index>("d_model"),
          .heads = of_both_sides("attention_heads"),
          .ffn_dim = of_both_sides("ffn_dim"),
          .decoder_layers = c.get<Index>("decoder_layers"),
          .vocabulary = c.get<Index>("vocab_size"),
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
          .tie_output = c.get("tie_word_embeddings", true),
          .output_bias = true,
          .start_token = c.get<Token>("decoder_start_token_id", marian ? c.get<Token>("pad_token_id") : 2),
          .end_token = c.get<Token>("eos_token_id", marian ? 0 : 2)};
}

/// `root` is "model.", or nothing if the model was saved without its output layer.
inline TensorPlaces bart_places(const PretrainedConfig& config, const std::string& root) {
  const auto attention = [](const std::string& kind) {
    return NamePairs{{"query", kind + ".q_proj"},
                     {"key", kind + ".k_proj"},
                     {"value", kind + ".v_proj"},
                     {"output", kind + ".out_proj"},
                     {"norm", kind + "_layer_norm"}};
  };
  const NamePairs ffn{{"value", "fc1"}, {"output", "fc2"}, {"norm", "final_layer_norm"}};

  TensorPlaces places;
  place_embeddings(places, config, root);
  places["output.bias"] = {.names = {"final_logits_bias"}, .optional_row = true};
  const auto place_layer = [&](const std::string& ours, const std::string& theirs) {
    for (const char* part : {".weight", ".bias"}) places[ours + part] = {{root + theirs + part}};
  };
  const auto place_side = [&](const std::string& side, Index blocks, const std::vector<NamePairs>& sublayers) {
    if (config.family == Subwords::bart) {
      places[side + ".positions.weight"] = {.names = {root + side + ".embed_positions.weight"}, .first_row = 2};
      place_layer(side + ".input_norm", side + ".layernorm_embedding");
    }
    for (Index block = 0; block < blocks; ++block) {
      const std::string layer = concat(side, ".layers.", block, '.');
      for (std::size_t i = 0; i < sublayers.size(); ++i) {
        for (const auto& [ours, theirs] : sublayers[i]) place_layer(concat(layer, i, '.', ours), layer + theirs);
      }
    }
  };
  place_side("encoder", config.model.layers, {attention("self_attn"), ffn});
  place_side("decoder", config.model.decoder_layers, {attention("self_attn"), attention("encoder_attn"), ffn});
  return places;
}

}  // namespace maskattn::detail
