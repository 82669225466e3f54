// What the pretrained model families share: access to their config files, and the names of their embeddings.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/layers/config.hpp"
#include "maskattn/pretrained/stored_weights.hpp"
#include "maskattn/text/settings.hpp"
#include "maskattn/tokenizers/tokenizer.hpp"

namespace maskattn::detail {

/// Merged JSON objects, in which later ones override earlier ones. Null counts as absent. Errors name the key's file.
class ConfigFields {
 public:
  ConfigFields(const Json& object, std::string file) : file_(std::move(file)) { overlay(object, file_); }

  void overlay(const Json& object, const std::string& file) {
    require(object.is_object(), file, ": has ", shown(object), " where an object of settings belongs");
    for (const auto& item : object.items()) entries_.insert_or_assign(item.key(), std::pair(item.value(), file));
  }

  /// The file of the first object.
  const std::string& file() const { return file_; }

  Json operator[](const std::string& key) const { return entries_.contains(key) ? entries_.at(key).first : Json(); }
  bool has(const std::string& key) const { return !(*this)[key].is_null(); }

  /// A list with one entry is read as that entry.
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

/// The settings read from a Hugging Face model folder.
struct PretrainedConfig {
  Subwords family{};
  ModelConfig model{};
  bool may_lack_output = false;         ///< If the checkpoint has no output layer, the embeddings are used.
  Json settings{};                      ///< In the format of this library's config.json.
  std::map<std::string, Json> tasks{};  ///< The settings that each of its named tasks changes.
  std::vector<std::string> warnings{};
};

/// Our name and the checkpoint's for each tensor of a sublayer. Matrices are [out, in] in both.
using NamePairs = std::vector<std::pair<std::string, std::string>>;

/// Tied embeddings are stored once, under any of these names.
inline void place_embeddings(TensorPlaces& places, const PretrainedConfig& config, const std::string& root) {
  const Names tables{root + "shared.weight", root + "encoder.embed_tokens.weight",
                     root + "decoder.embed_tokens.weight"};
  places["embedding.weight"].names = tables;
  Names& output = places[config.model.tie_output ? "embedding.weight" : "output.weight"].names;
  output.emplace_back("lm_head.weight");
  if (!config.model.tie_output && config.may_lack_output) output.insert(output.end(), tables.begin(), tables.end());
}

}  // namespace maskattn::detail
