// The files that sentence-transformers adds to an encoder's folder: its pooling, dense layer, length and prompts.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "maskattn/corpus/query.hpp"
#include "maskattn/pretrained/family.hpp"

namespace maskattn::detail {

/// A way of pooling by its name there, and by the flag that older versions set for it.
struct TheirPooling {
  const char* name;
  const char* flag;
};

/// By `Pooling`, which is also the order in which flags put their results side by side.
inline constexpr auto their_poolings =
    std::to_array<TheirPooling>({{"cls", "pooling_mode_cls_token"},
                                 {"max", "pooling_mode_max_tokens"},
                                 {"mean", "pooling_mode_mean_tokens"},
                                 {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
                                 {"weightedmean", "pooling_mode_weightedmean_tokens"},
                                 {"lasttoken", "pooling_mode_lasttoken"}});

/// By `Activation`, its class in torch.nn.modules.
inline constexpr auto torch_activations = std::to_array<const char*>(
    {"linear.Identity", "activation.ReLU", "activation.GELU", "activation.SiLU", "", "activation.Tanh"});

inline ConfigFields fields_if_any(const std::filesystem::path& file) {
  return {file_exists(file) ? read_json_object(file) : Json::object(), file.string()};
}

/// A folder without these files has no modules.
class SentenceModules {
 public:
  explicit SentenceModules(const std::filesystem::path& folder)
      : folder_(folder), file_((folder / "modules.json").string()) {
    if (!file_exists(file_)) return;
    const Json listed = read_json(file_);
    require(listed.is_array(), file_, ": is not a list of modules");
    const Names order{"Transformer", "Pooling", "Dense", "Normalize"};
    auto next = order.begin();
    for (const Json& entry : listed) {
      const ConfigFields module(entry, file_);
      const auto type = module.get<std::string>("type");
      next = std::find(next, order.end(), type.substr(type.rfind('.') + 1));
      require(next != order.end() && type.starts_with("sentence_transformers."), file_, ": the module ", shown(type),
              " is not supported here. Those that are, once each and in this order: ", join_names(order));
      const std::filesystem::path path = module.get<std::string>("path", "");
      require(path == path.filename() && path != ".." && (*next != "Transformer" || path.empty()), file_, ": the path ",
              shown(path.string()), " is not supported for a ", *next);
      paths_[*next++] = folder / path;
    }
    require(pools() || paths_.size() <= 1, file_, ": has no Pooling before its other modules");
  }

  bool pools() const { return paths_.contains("Pooling"); }

  /// The head of an embedding model. The dense layer's tensors join `files` under our names.
  void read_head(ModelConfig& model, TextOptions& text, WeightFiles& files, TensorPlaces& places) const {
    if (!pools()) return;
    const ConfigFields pooling = config_of("Pooling");
    model.head.pooling = join_names(poolings_of(pooling));
    text.pool_prefix = pooling.get("include_prompt", true);
    model.head.unit_length = paths_.contains("Normalize");
    if (!paths_.contains("Dense")) return;
    read_dense(model.head, config_of("Dense"));
    const WeightFiles dense(paths_.at("Dense"));
    for (const std::string part : {"weight", "bias"}) {
      if (part == "bias" && !model.head.dense_bias) continue;
      files.set("head.dense." + part, dense.at("linear." + part));
      places["head.dense." + part] = {"head.dense." + part};
    }
  }

  /// Returns the prompts as `AnyModel::tasks` has them.
  std::map<std::string, std::string> read_text_options(TextOptions& text) const {
    if (paths_.empty()) return {};
    const ConfigFields encoder = fields_if_any(folder_ / "sentence_bert_config.json");
    const ConfigFields whole = fields_if_any(folder_ / "config_sentence_transformers.json");
    refuse_keys(encoder,
                {"model_args", "model_kwargs", "config_args", "config_kwargs", "tokenizer_args", "processor_kwargs",
                 "processing_kwargs", "query_length", "document_length", "query_expansion"});
    refuse_keys(whole, {"truncate_dim"});
    text.window = encoder.get("max_seq_length", text.window);
    text.lower_case = encoder.get("do_lower_case", false);

    const Json listed = whole.has("prompts") ? whole["prompts"] : Json::object();
    const ConfigFields prompts(listed, whole.file() + ": prompts");
    if (whole.has("default_prompt_name")) {
      text.source_prefix = prompts.get<std::string>(whole.get<std::string>("default_prompt_name"));
    }
    std::map<std::string, std::string> tasks;
    for (const auto& item : listed.items()) {
      tasks[item.key()] = Json{{"source_prefix", prompts.get<std::string>(item.key(), "")}}.dump();
    }
    return tasks;
  }

 private:
  ConfigFields config_of(const std::string& module) const {
    const std::filesystem::path file = paths_.at(module) / "config.json";
    return {read_json_object(file), file.string()};
  }

  static void refuse_keys(const ConfigFields& c, const Names& keys) {
    for (const std::string& key : keys) require(!is_set(c[key]), c.file(), ": ", key, " is not supported");
  }

  static Names poolings_of(const ConfigFields& c) {
    const auto ours = [](std::size_t way) { return std::string(names(Pooling{}).at(way)); };
    Names ways;
    for (const Json& mode : as_list(c["pooling_mode"])) {
      const auto is_named = [&](const TheirPooling& each) { return mode == each.name; };
      const std::size_t way = std::ranges::find_if(their_poolings, is_named) - their_poolings.begin();
      require(way < their_poolings.size(), c.file(), ": the pooling_mode ", shown(mode), " is not supported");
      ways.push_back(ours(way));
    }
    if (!ways.empty()) return ways;
    for (std::size_t way = 0; way < their_poolings.size(); ++way) {
      if (c.get(their_poolings[way].flag, false)) ways.push_back(ours(way));
    }
    return ways.empty() ? Names{"mean"} : ways;
  }

  static void read_dense(HeadConfig& head, const ConfigFields& c) {
    refuse_keys(c, {"use_residual"});
    for (const char* key : {"module_input_name", "module_output_name"}) {
      require(!c.has(key) || c[key] == "sentence_embedding", c.file(), ": this ", key, " is not supported");
    }
    head.dense_dim = c.get<Index>("out_features");
    head.dense_bias = c.get("bias", true);
    const auto name = c.get<std::string>("activation_function", "torch.nn.modules.activation.Tanh");
    const auto is_named = [&](const char* each) { return name == concat("torch.nn.modules.", each); };
    const std::size_t found = std::ranges::find_if(torch_activations, is_named) - torch_activations.begin();
    require(found < torch_activations.size(), c.file(), ": the activation ", shown(name), " is not supported");
    head.dense_activation = static_cast<Activation>(found);
  }

  std::filesystem::path folder_;
  std::string file_;
  std::map<std::string, std::filesystem::path> paths_;  ///< By each module's class.
};

}  // namespace maskattn::detail
