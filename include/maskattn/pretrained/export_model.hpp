// The settings and weights of T5, BART or Marian as the config.json and the checkpoint that transformers 4 and 5 read
// alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <set>
#include <string>

#include "maskattn/pretrained/config.hpp"
#include "maskattn/pretrained/export_parts.hpp"
#include "maskattn/pretrained/tensor_names.hpp"

namespace maskattn::detail {

/// Whether transformers can tie the output layer to the embeddings. In a T5, version 4 scales its input just then.
inline bool exports_tied(Subwords family, const ModelConfig& model) {
  return model.tie_embeddings && model.tie_output && (family != Subwords::t5 || model.scale_output);
}

/// Throws if the model that a config.json describes would compute something else than `model`, with its weights.
inline void require_same_model(const ModelConfig& model, const Json& config, Subwords family) {
  std::set<std::string> may_differ{"tie_output"};
  if (family == Subwords::t5) {
    may_differ.insert({"max_positions", "scale_output"});
  } else {
    may_differ.insert({"tie_embeddings", "buckets", "bucket_reach", "share_buckets"});
  }
  if (family == Subwords::marian && model.positions == Positions::learned) may_differ.insert("positions");

  require_same_settings(model, pretrained_model({config, "config.json"}, family), family, may_differ);
}

/// All but the tasks and the prefix.
inline Json exported_config(Subwords family, const ModelConfig& model, Token padding) {
  Json json{{"model_type", setting_to_json(family)},
            {"is_encoder_decoder", true},
            {"vocab_size", model.vocabulary},
            {"d_model", model.dim},
            {"tie_word_embeddings", exports_tied(family, model)},
            {"decoder_start_token_id", model.start_token},
            {"eos_token_id", model.end_token},
            {"pad_token_id", padding}};
  json.update(family == Subwords::t5 ? t5_config(model) : bart_config(model, family == Subwords::marian));
  require_same_model(model, json, family);
  return json;
}

/// A table that transformers ties is stored once, as `shared`. It wants that of an untied model too, and never uses it.
inline void export_tables(const SafetensorsWriter& ours, SafetensorsWriter& theirs, Subwords family,
                          const ModelConfig& model, const TableNames& names) {
  const std::string source = model.tie_embeddings ? "embedding.weight" : "source_embedding.weight";
  const std::string target = model.tie_embeddings ? source : "target_embedding.weight";
  const std::string output = model.tie_embeddings && model.tie_output ? source : "output.weight";
  if (family != Subwords::marian || model.tie_embeddings) export_tensor(ours, source, theirs, {names.shared});
  if (exports_tied(family, model)) return;
  if (family != Subwords::t5) {
    export_tensor(ours, source, theirs, {names.source});
    export_tensor(ours, target, theirs, {names.target});
  }
  const double scale = model.scale_output ? 1 / std::sqrt(static_cast<double>(model.dim)) : 1;
  export_tensor(ours, output, theirs, {names.output}, scale);
}

/// `ours` holds the model's parameters.
inline SafetensorsWriter exported_weights(const SafetensorsWriter& ours, Subwords family, const ModelConfig& model) {
  const std::string root = family == Subwords::t5 ? "" : model_root;
  const TableNames tables(root);
  SafetensorsWriter theirs;
  theirs.set_metadata("format", "pt");
  export_tables(ours, theirs, family, model, tables);
  for (const auto& [name, place] : places_of(family, model, root)) {
    if (std::ranges::count(tables.all(), place.name) == 0) export_tensor(ours, name, theirs, place);
  }
  return theirs;
}

}  // namespace maskattn::detail
