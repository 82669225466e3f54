// The Hugging Face folder of an encoder or a language model, as settings and weights of ours.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "maskattn/pretrained/sentence_transformers.hpp"
#include "maskattn/pretrained/stack_config.hpp"
#include "maskattn/pretrained/tasks.hpp"
#include "maskattn/pretrained/token_tables.hpp"

namespace maskattn::detail {

struct PretrainedFolder {
  Objective objective;
  Json settings;                             ///< In the format of this library's config.json.
  std::map<std::string, std::string> tasks;  ///< The settings of each, as JSON.
  StoredWeights weights;
  std::filesystem::path tokenizer;  ///< The folder with its files.
  std::string refusal_to_train{};   ///< Empty if it can be trained.
};

/// An encoder that was saved with the head that it was pretrained with gives embeddings.
inline Objective objective_of_folder(const StackFamily& family, const ConfigFields& c) {
  const Names classes = architectures_of(c);
  const auto is = [&](const std::string& ending) { return classes.front().ends_with(ending); };
  const bool is_bare = classes.empty() || (is("Model") && !is("HeadModel") && !is("HeadsModel"));
  if (family.generates()) {
    if (is_bare || is(family.lm_class)) return Objective::lm;
  } else {
    if (is_bare || is("ForMaskedLM") || is("ForPreTraining")) return Objective::embedder;
    if (is("ForSequenceClassification")) return Objective::classifier;
    if (is("ForTokenClassification")) return Objective::tagger;
  }
  fail(c.file(), ": the architecture ", shown(classes.front()), " is not supported. A ", family.name(), " model can ",
       family.generates() ? "only generate text" : "embed texts, and classify texts or tokens");
}

/// Early checkpoints call a norm's weight and bias gamma and beta.
inline void follow_old_names(TensorPlaces& places, const WeightFiles& files) {
  for (auto& [ours, place] : places) {
    const std::string old = replace_all(replace_all(place.name, "Norm.weight", "Norm.gamma"), "Norm.bias", "Norm.beta");
    if (!files.contains(place.name) && files.contains(old)) place.name = old;
  }
}

/// Throws if a tensor of a block matches no parameter, which means that config.json describes another model.
inline void require_blocks_placed(const StackFamily& family, const WeightFiles& files, const TensorPlaces& places,
                                  const std::string& root) {
  const auto in_block = [](const auto& layer) { return layer.first.find('#') != std::string::npos; };
  const std::string& pattern = std::ranges::find_if(family.layers, in_block)->second.name;
  const std::string blocks = root + pattern.substr(0, pattern.find('#'));
  std::set<std::string> placed;
  for (const auto& entry : places) placed.insert(entry.second.name);
  for (const std::string& name : files.names()) {
    const bool is_constant =  // which old files hold: GPT-2's causal mask, and rotary frequencies
        name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") || name.ends_with(".inv_freq");
    require(!name.starts_with(blocks) || placed.contains(name) || is_constant, files.name(), ": tensor '", name,
            "' has no place in the model that config.json describes");
  }
}

/// transformers 4 ties what config.json says. 5 keeps a stored output layer if it differs.
inline bool has_tied_output(const ModelConfig& model, const ConfigFields& c, WeightFiles& files,
                            const std::string& table) {
  if (!model.tie_output || !files.contains(lm_head_name)) return model.tie_output;
  if (!files.contains(table)) files.set(table, files.at(lm_head_name));
  return written_before_5(c) || have_same_numbers(files.at(table), files.at(lm_head_name));
}

/// The most tokens that the tokenizer's files let an encoder read.
inline Index tokenizer_length(const std::filesystem::path& folder, Index most) {
  const Json length = fields_if_any(folder / "tokenizer_config.json")["model_max_length"];
  return length.is_number() && length > 0 && length < most ? length.get<Index>() : most;
}

inline PretrainedFolder read_stack_folder(const StackFamily& family, const ConfigFields& c,
                                          const std::filesystem::path& folder) {
  const SentenceModules modules(folder);
  require(!modules.pools() || !family.generates(), (folder / "modules.json").string(), ": embeddings from a ",
          family.name(), " model are not supported");
  const Objective objective = modules.pools() ? Objective::embedder : objective_of_folder(family, c);
  ModelConfig model = stack_model(family, c, objective);

  WeightFiles files = pretrained_files(c, folder);
  const auto is_rooted = [&](const std::string& name) { return name.starts_with(family.root); };
  const std::string root = std::ranges::any_of(files.names(), is_rooted) ? family.root : "";
  if (family.generates()) {
    model.tie_output = has_tied_output(model, c, files, root + family.layers.front().second.name + ".weight");
  }
  TensorPlaces places = stack_places(family, model, objective, root);
  follow_old_names(places, files);
  require_blocks_placed(family, files, places, root);

  Json use;
  std::map<std::string, std::string> tasks;
  if (family.generates()) {
    const ConfigFields g = generation_fields(c, folder);
    model.end_token = end_token_of(g, model.end_token);
    model.start_token = g.get("decoder_start_token_id", model.start_token);
    use = search_settings(g, model, objective, g.file());
    tasks = named_tasks(c, g, model, objective);
  } else {
    TextOptions text{.window = tokenizer_length(folder, model.longest_text())};
    modules.read_head(model, text, files, places);
    tasks = modules.read_text_options(text);
    if (model.has_position_table()) text.window = std::min(text.window, model.longest_text());
    use = settings_to_json(text);
  }
  Json settings = settings_to_json(model);
  settings["subwords"] = family.name();
  settings.update(use);
  return {objective, std::move(settings), std::move(tasks), {std::move(files), std::move(places)}, folder};
}

}  // namespace maskattn::detail
