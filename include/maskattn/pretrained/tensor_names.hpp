// Where the files of T5, BART and Marian keep each of our tensors. Their matrices are [out, in], as ours are.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/config.hpp"
#include "maskattn/pretrained/stored_weights.hpp"

namespace maskattn::detail {

/// A tied table is stored once, under any of its names.
inline void place_tables(TensorPlaces& places, const PretrainedConfig& config, const std::string& root) {
  const Names tables{root + "shared.weight", root + "encoder.embed_tokens.weight",
                     root + "decoder.embed_tokens.weight"};
  places["embedding.weight"].names = tables;
  Names& output = places[config.model.tie_output ? "embedding.weight" : "output.weight"].names;
  output.emplace_back("lm_head.weight");
  if (!config.model.tie_output && config.may_lack_output) output.insert(output.end(), tables.begin(), tables.end());
}

inline TensorPlaces t5_places(const PretrainedConfig& config) {
  using Parts = std::vector<std::pair<std::string, std::string>>;
  const ModelConfig& model = config.model;
  const auto attention = [](const std::string& kind) {
    return Parts{{"query", kind + ".q"}, {"key", kind + ".k"}, {"value", kind + ".v"}, {"output", kind + ".o"}};
  };
  Parts ffn{{"value", model.gated ? "DenseReluDense.wi_0" : "DenseReluDense.wi"}, {"output", "DenseReluDense.wo"}};
  if (model.gated) ffn.emplace_back("gate", "DenseReluDense.wi_1");

  TensorPlaces places;
  place_tables(places, config, "");
  const auto place_side = [&](const std::string& side, Index blocks, std::vector<Parts> sublayers) {
    places[side + ".bucket"] = {{side + ".block.0.layer.0.SelfAttention.relative_attention_bias.weight"}};
    places[side + ".norm.weight"] = {{side + ".final_layer_norm.weight"}};
    for (std::size_t i = 0; i < sublayers.size(); ++i) {
      sublayers[i].emplace_back("norm", "layer_norm");
      for (Index block = 0; block < blocks; ++block) {
        for (const auto& [ours, theirs] : sublayers[i]) {
          places[concat(side, ".layers.", block, '.', i, '.', ours, ".weight")] = {
              {concat(side, ".block.", block, ".layer.", i, '.', theirs, ".weight")}};
        }
      }
    }
  };
  place_side("encoder", model.layers, {attention("SelfAttention"), ffn});
  place_side("decoder", model.decoder_layers, {attention("SelfAttention"), attention("EncDecAttention"), ffn});
  return places;
}

/// `root` is "model.", or nothing if the model was saved without its output layer.
inline TensorPlaces bart_places(const PretrainedConfig& config, const std::string& root) {
  using Parts = std::vector<std::pair<std::string, std::string>>;
  const auto attention = [](const std::string& kind) {
    return Parts{{"query", kind + ".q_proj"},
                 {"key", kind + ".k_proj"},
                 {"value", kind + ".v_proj"},
                 {"output", kind + ".out_proj"},
                 {"norm", kind + "_layer_norm"}};
  };
  const Parts ffn{{"value", "fc1"}, {"output", "fc2"}, {"norm", "final_layer_norm"}};

  TensorPlaces places;
  place_tables(places, config, root);
  places["output.bias"] = {.names = {"final_logits_bias"}, .optional_row = true};
  const auto place_layer = [&](const std::string& ours, const std::string& theirs) {
    for (const char* part : {".weight", ".bias"}) places[ours + part] = {{root + theirs + part}};
  };
  const auto place_side = [&](const std::string& side, Index blocks, const std::vector<Parts>& sublayers) {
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

/// A block's tensor without a place means that config.json describes another model.
inline StoredWeights pretrained_weights(const PretrainedConfig& config, WeightFiles files) {
  const Names stored = files.names();
  const bool rooted = std::ranges::any_of(stored, [](const std::string& name) { return name.starts_with("model."); });
  TensorPlaces places = config.family == Subwords::t5 ? t5_places(config) : bart_places(config, rooted ? "model." : "");
  std::set<std::string> placed;
  for (const auto& entry : places) placed.insert(entry.second.names.begin(), entry.second.names.end());
  for (const std::string& name : stored) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const bool unused = has("EncDecAttention.relative_attention_bias");  // by T5 itself, though early files hold it
    require(placed.contains(name) || unused || !(has(".block.") || has(".layers.")), files.name(), ": tensor '", name,
            "' has no place in the model that config.json describes");
  }
  return {std::move(files), std::move(places)};
}

}  // namespace maskattn::detail
