// An embedding model's pooling, dense layer, length and prompts, as the files that sentence-transformers reads.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "maskattn/pretrained/export_parts.hpp"
#include "maskattn/pretrained/sentence_transformers.hpp"

namespace maskattn::detail {

/// By flags, which every version reads, unless the ways are in another order than theirs.
inline Json pooling_config(const ModelConfig& model, const TextOptions& text) {
  const std::vector<Pooling> ways = model.head.poolings();
  require(!ways.empty(), "setting pooling is none, but sentence-transformers gives one embedding for each text");
  Json json{{"word_embedding_dimension", model.dim}, {"include_prompt", text.pool_prefix}};
  if (std::ranges::adjacent_find(ways, std::ranges::greater_equal()) != ways.end()) {
    for (const Pooling way : ways)
      json["pooling_mode"].push_back(their_poolings.at(static_cast<std::size_t>(way)).name);
    return json;
  }
  for (std::size_t way = 0; way < their_poolings.size(); ++way) {
    json[their_poolings[way].flag] = std::ranges::count(ways, static_cast<Pooling>(way)) > 0;
  }
  return json;
}

/// A source prefix that is none of the named prompts becomes one.
inline Json prompts_config(const TextOptions& text, const std::map<std::string, std::string>& tasks) {
  Json json{{"prompts", Json::object()}, {"default_prompt_name", nullptr}};
  for (const auto& [name, settings] : tasks) {
    json["prompts"][name] = parse_json(settings, name).value("source_prefix", "");
    if (!text.source_prefix.empty() && json["prompts"][name] == text.source_prefix) json["default_prompt_name"] = name;
  }
  if (!text.source_prefix.empty() && json["default_prompt_name"].is_null()) {
    json["prompts"]["source_prefix"] = text.source_prefix;
    json["default_prompt_name"] = "source_prefix";
  }
  return json;
}

/// `ours` holds the model's parameters.
inline void export_sentence_modules(ExportedFolder& folder, const ModelConfig& model, const TextOptions& text,
                                    const std::map<std::string, std::string>& tasks, const SafetensorsWriter& ours) {
  Json modules = Json::array();
  const auto add_module = [&](const std::string& type) {
    const std::size_t i = modules.size();
    std::string path = i == 0 ? "" : concat(i, '_', type);
    modules.push_back(
        {{"idx", i}, {"name", std::to_string(i)}, {"path", path}, {"type", "sentence_transformers.models." + type}});
    return path;
  };
  add_module("Transformer");
  folder.add(add_module("Pooling") + "/config.json", pooling_config(model, text));

  const HeadConfig& head = model.head;
  if (head.dense_dim > 0) {
    const std::string activation = torch_activations.at(static_cast<std::size_t>(head.dense_activation));
    require(!activation.empty() && !head.dense_norm, "sentence-transformers has no equal of this dense layer");
    const std::string path = add_module("Dense") + '/';
    folder.add(path + "config.json", {{"in_features", head.pooled_dim(model.dim)},
                                      {"out_features", head.dense_dim},
                                      {"bias", head.dense_bias},
                                      {"activation_function", "torch.nn.modules." + activation}});
    SafetensorsWriter& dense = folder.weights[path + weights_file];
    export_tensor(ours, "head.dense.weight", dense, {"linear.weight"});
    if (head.dense_bias) export_tensor(ours, "head.dense.bias", dense, {"linear.bias"});
  }
  if (head.unit_length) add_module("Normalize");

  folder.add("modules.json", modules);
  folder.add("sentence_bert_config.json", {{"max_seq_length", text.window > 0 ? text.window : model.longest_text()},
                                           {"do_lower_case", text.lower_case}});
  folder.add("config_sentence_transformers.json", prompts_config(text, tasks));
}

}  // namespace maskattn::detail
