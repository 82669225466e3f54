// What the pretrained model families share: access to their config files, and the names of activations.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/layers/config.hpp"
#include "maskattn/pretrained/stored_weights.hpp"
#include "maskattn/text/settings.hpp"
#include "maskattn/tokenizers/subwords.hpp"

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

  /// For the few keys where null means something else than the default.
  bool is_null(const std::string& key) const { return entries_.contains(key) && !has(key); }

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

/// Whether a value is more than null, false, zero, or an empty list or object.
inline bool is_set(const Json& value) { return !value.empty() && value != false && value != 0; }

/// Many keys hold one value or a list of them. Null is the empty list.
inline Json as_list(const Json& value) {
  if (value.is_array()) return value;
  return value.is_null() ? Json::array() : Json::array({value});
}

/// Versions 4 and 5 of transformers read some keys differently. A folder means what its writer would make of it.
inline bool written_before_5(const ConfigFields& c) {
  return std::strtol(c.get<std::string>("transformers_version", "5").c_str(), nullptr, 10) < 5;
}

/// The token that closes a text. Of a list that is the family's `usual` one if it is there, and otherwise the first.
inline Token end_token_of(const ConfigFields& c, Token usual) {
  const Json ends = as_list(c["eos_token_id"]);
  if (ends.empty() || std::count(ends.begin(), ends.end(), usual) > 0) return usual;
  return setting_from_json<Token>(ends[0], {"eos_token_id", "", 0, 1e9}, c.file());
}

/// Of several names for one function, the first is written.
inline constexpr auto activation_names =
    std::to_array<std::pair<const char*, Activation>>({{"relu", Activation::relu},
                                                       {"gelu", Activation::gelu},
                                                       {"gelu_new", Activation::gelu_tanh},
                                                       {"gelu_pytorch_tanh", Activation::gelu_tanh},
                                                       {"gelu_fast", Activation::gelu_tanh},
                                                       {"silu", Activation::silu},
                                                       {"swish", Activation::silu},
                                                       {"tanh", Activation::tanh},
                                                       {"linear", Activation::none}});

inline Activation activation_named(const std::string& name, const std::string& file) {
  for (const auto& [theirs, ours] : activation_names) {
    if (name == theirs) return ours;
  }
  fail(file, ": the activation ", shown(name), " is not supported");
}

inline std::string name_of_activation(Activation activation) {
  return std::ranges::find(activation_names, activation, [](const auto& entry) { return entry.second; })->first;
}

/// Our name and the checkpoint's for each tensor of a sublayer. Matrices are [out, in] in both.
using NamePairs = std::vector<std::pair<std::string, std::string>>;

}  // namespace maskattn::detail
