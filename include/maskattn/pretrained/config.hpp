// The config.json and generation_config.json of T5, BART and Marian, as this library's settings.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "maskattn/decode/options.hpp"
#include "maskattn/layers/config.hpp"
#include "maskattn/text/settings.hpp"
#include "maskattn/text/unicode.hpp"
#include "maskattn/tokenizers/tokenizer.hpp"

namespace maskattn::detail {

/// The keys of JSON objects that were laid over each other. A null counts as absent, and an error names the key's file.
class Fields {
 public:
  Fields(const Json& object, std::string file) : file_(std::move(file)) { overlay(object, file_); }

  void overlay(const Json& object, const std::string& file) {
    require(object.is_object(), file, ": has ", shown(object), " where an object of settings belongs");
    for (const auto& item : object.items()) entries_.insert_or_assign(item.key(), std::pair(item.value(), file));
  }

  /// Of the first object.
  const std::string& file() const { return file_; }

  Json operator[](const std::string& key) const { return entries_.contains(key) ? entries_.at(key).first : Json(); }
  bool has(const std::string& key) const { return !(*this)[key].is_null(); }

  /// A list of one counts as its entry.
  template <class T>
  T get(const std::string& key) const {
    require(has(key), file_, ": has no ", key);
    const auto& [value, file] = entries_.at(key);
    return setting_from_json<T>(value.is_array() && value.size() == 1 ? value[0] : value, {key, "", -1e9, 1e9}, file);
  }

  template <class T>
  T get(const std::string& key, T otherwise) const {
    return has(key) ? get<T>(key) : std::move(otherwise);
  }

 private:
  std::string file_;
  std::map<std::string, std::pair<Json, std::string>> entries_;
};

inline Activation activation_named(const std::string& name, const std::string& file) {
  if (name == "relu") return Activation::relu;
  if (name == "gelu") return Activation::gelu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") return Activation::gelu_tanh;
  require(name == "silu" || name == "swish", file, ": the activation ", shown(name), " is not supported");
  return Activation::silu;
}

inline ModelConfig t5_model(const Fields& c) {
  const auto feed_forward = c.get<std::string>("feed_forward_proj", "relu");
  const bool gated = feed_forward.starts_with("gated-");
  const std::string activation = feed_forward == "gated-gelu" ? "gelu_new" : feed_forward.substr(gated ? 6 : 0);
  const double dropout = c.get("dropout_rate", 0.1);
  const bool tied = c.get("tie_word_embeddings", true);
  const bool scaled = c.get("scale_decoder_outputs", tied);  // transformers 5 saves every T5 as tied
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
          .tie_output = tied && scaled,
          .buckets = c.get<Index>("relative_attention_num_buckets", 32),
          .bucket_reach = c.get<Index>("relative_attention_max_distance", 128),
          .share_buckets = true,
          .start_token = c.get("decoder_start_token_id", c.get<Token>("pad_token_id", 0)),
          .end_token = c.get<Token>("eos_token_id", 1)};
}

/// Marian is BART with fixed positions, and no norm after them.
inline ModelConfig bart_model(const Fields& c, bool marian) {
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

/// Their lengths count the start token. Where a model says nothing, it is decoded greedily, and to our length limit.
inline SearchOptions pretrained_search(const Fields& g, Token start) {
  const auto holds = [](const Json& list, const Json& entry) {
    return std::count(list.begin(), list.end(), entry) > 0;
  };
  const bool forced_end = g.has("forced_eos_token_id");
  const Index most = g.get("max_new_tokens", g.get<Index>("max_length", 0) - 1);
  SearchOptions search{
      .beam = g.get<Index>("num_beams", 1),
      .length_exponent = g.get("length_penalty", 1.0),
      .max_length = most < 0 ? 0 : most + (forced_end ? 0 : 1),
      .min_length = std::max<Index>(0, g.get("min_new_tokens", g.get<Index>("min_length", 0) - 1)),
      .no_repeat = g.get<Index>("no_repeat_ngram_size", 0),
      .sample = g.get("do_sample", false),
      .stop = Stop::certain,
      .limit_end = forced_end ? LimitEnd::forced : LimitEnd::absent,
      .first_token =
          g.get<Token>("forced_bos_token_id",
                       g.get("force_bos_token_to_be_generated", false) ? g.get<Token>("bos_token_id", 0) : -1),
      .renormalize = g.get("renormalize_logits", false),
      .ban_start = holds(g["bad_words_ids"], Json::array({start})) || holds(g["suppress_tokens"], start)};
  if (g["early_stopping"] != "never") search.stop = g.get("early_stopping", false) ? Stop::full : Stop::beaten;
  if (search.sample) {
    search.temperature = g.get("temperature", 1.0);
    search.top_k = g.get<Index>("top_k", 50);
    search.top_p = g.get("top_p", 1.0);
  }
  return search;
}

/// Settings of their search that would change its output, and that ours lacks. It can ban no token but the start.
inline std::vector<std::string> unfollowed_settings(const Fields& g, const ModelConfig& model) {
  const Token start = model.start_token;
  const Json harmless{{"repetition_penalty", 1},
                      {"encoder_repetition_penalty", 1},
                      {"encoder_no_repeat_ngram_size", 0},
                      {"num_beam_groups", 1},
                      {"typical_p", 1},
                      {"penalty_alpha", 0},
                      {"min_p", 0},
                      {"epsilon_cutoff", 0},
                      {"eta_cutoff", 0},
                      {"num_return_sequences", 1},
                      {"forced_eos_token_id", model.end_token},
                      {"bad_words_ids", Json::array({Json::array({start})})},
                      {"suppress_tokens", Json::array({start})},
                      {"begin_suppress_tokens", Json::array()},
                      {"sequence_bias", Json::array()},
                      {"forced_decoder_ids", Json::array()},
                      {"exponential_decay_length_penalty", nullptr}};
  std::vector<std::string> keys;
  for (const auto& item : harmless.items()) {
    if (!g[item.key()].empty() && g[item.key()] != item.value()) keys.push_back(item.key());
  }
  if (g.get("do_sample", false) && g.get<Index>("num_beams", 1) > 1) keys.emplace_back("num_beams with do_sample");
  return keys;
}

inline Subwords pretrained_family(const Fields& c) {
  const auto type = c.get<std::string>("model_type");
  require(type == "t5" || type == "bart" || type == "marian", c.file(), ": the architecture ", shown(type),
          " is not supported. Those that are: t5 (with Flan-T5), bart and marian");
  for (const Json& each : c["architectures"]) {
    const std::string name = each.is_string() ? each.get<std::string>() : "";
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    require(has("ConditionalGeneration") || !(has("For") || has("EncoderModel")), c.file(), ": the architecture ",
            shown(each), " is not supported, as it does not turn one text into another");
  }
  return setting_from_json<Subwords>(type, {}, c.file());
}

/// What a Hugging Face folder says of its model.
struct PretrainedConfig {
  Subwords family{};
  ModelConfig model{};
  bool may_lack_output = false;         ///< Then the embeddings stand in for the output layer.
  Json settings{};                      ///< As a config.json of ours would have them.
  std::map<std::string, Json> tasks{};  ///< The settings that each of its named tasks changes.
  std::vector<std::string> warnings{};
};

inline Json generation_settings(const Fields& g, Token start) {
  Json settings = settings_to_json(pretrained_search(g, start));
  const auto prefix = g.get<std::string>("prefix", "");
  settings["source_prefix"] = is_blank(prefix) ? "" : prefix;
  return settings;
}

/// `json` is the content of `file`, which is the config.json.
inline PretrainedConfig read_pretrained_config(const Json& json, const std::filesystem::path& file) {
  Fields c(json, file.string());
  PretrainedConfig made{pretrained_family(c)};
  const std::filesystem::path generation = file.parent_path() / "generation_config.json";
  if (std::error_code ignored; std::filesystem::exists(generation, ignored)) {
    c.overlay(read_json_object(generation), generation.string());
  }
  made.model = made.family == Subwords::t5 ? t5_model(c) : bart_model(c, made.family == Subwords::marian);
  made.may_lack_output = c.get("tie_word_embeddings", true);
  made.settings = settings_to_json(made.model);
  made.settings["subwords"] = setting_to_json(made.family);
  made.settings.update(generation_settings(c, made.model.start_token));
  // Reading the settings back checks their ranges.
  read_known_settings(made.model, made.settings, c.file());
  SearchOptions search;
  read_known_settings(search, made.settings,
                      file.parent_path().string() + ": in the search that generation_config.json and config.json give");

  const auto warn_of = [&](const Fields& fields, const std::string& asker) {
    for (const std::string& key : unfollowed_settings(fields, made.model)) {
      made.warnings.push_back(concat(file.parent_path().string(), ": ", asker, " asks for ", key,
                                     ", which is not supported and has no effect"));
    }
  };
  warn_of(c, "the model");
  const Json tasks = c["task_specific_params"];
  for (const auto& task : tasks.items()) {
    Fields with_task = c;
    with_task.overlay(task.value(), c.file());
    made.tasks[task.key()] = generation_settings(with_task, made.model.start_token);
    warn_of(Fields(task.value(), c.file()), "the task " + task.key());
  }
  return made;
}

}  // namespace maskattn::detail
