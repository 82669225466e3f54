// A model's settings and weights as the config.json and the checkpoint that transformers 4 and 5 read alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/config.hpp"
#include "maskattn/pretrained/tensor_names.hpp"

namespace maskattn::detail {

/// Whether transformers can tie the output layer to the embeddings. In a T5, version 4 scales its input just then.
inline bool exports_tied(Subwords family, const ModelConfig& model) {
  return model.tie_embeddings && model.tie_output && (family != Subwords::t5 || model.scale_output);
}

/// Throws if the model that a config.json describes would compute something else than `model`, with its weights.
inline void require_same_model(const ModelConfig& model, const Json& config, Subwords family) {
  std::set<std::string> may_differ{"dropout", "attention_dropout", "inner_dropout", "final_dropout",
                                   "reach",   "ccan_window",       "tie_output"};
  if (family == Subwords::t5) {
    may_differ.insert({"max_positions", "scale_output"});
  } else {
    may_differ.insert({"tie_embeddings", "buckets", "bucket_reach", "share_buckets"});
  }
  if (family == Subwords::marian && model.positions == Positions::learned) may_differ.insert("positions");
  if (model.key_heads == model.heads) may_differ.insert("key_heads");

  const Json theirs = settings_to_json(pretrained_model({config, "config.json"}, family));
  const Json ours = settings_to_json(model);
  for (const auto& item : theirs.items()) {
    require(may_differ.contains(item.key()) || ours.at(item.key()) == item.value(), "setting ", item.key(), " is ",
            ours.at(item.key()), ", but every ", config.at("model_type").get<std::string>(), " that transformers ",
            item.key() == "tie_embeddings" ? "4 " : "", "loads has ", item.value());
  }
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

/// Adds a tensor of `ours` to `theirs` as F32, with zeros for the rows before its place. It copies only if it must.
inline void export_tensor(const SafetensorsWriter& ours, const std::string& name, SafetensorsWriter& theirs,
                          const TensorPlace& place, double factor = 1) {
  const auto& tensor = Access::state(ours, name);
  const Shape shape(std::vector<Index>(tensor.entry.shape.begin(), tensor.entry.shape.end()));
  const Shape stored = place.stored_shape(shape);
  const std::vector<std::int64_t> sizes(stored.sizes().begin(), stored.sizes().end());
  const auto add = [&]<class S>(const S* numbers) {
    const std::span<const S> values(numbers, shape.size());
    if (std::same_as<S, float> && factor == 1 && place.first_row == 0) {
      theirs.add_shared(place.name, sizes, values, tensor.owner);
      return;
    }
    std::vector<float> copy(stored.size());
    std::ranges::transform(values, copy.end() - shape.size(), [&](S x) { return static_cast<float>(factor * x); });
    theirs.add(place.name, sizes, std::move(copy));
  };
  if (tensor.entry.dtype == "F32") {
    add(reinterpret_cast<const float*>(tensor.bytes.data()));
  } else {
    add(reinterpret_cast<const double*>(tensor.bytes.data()));
  }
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
