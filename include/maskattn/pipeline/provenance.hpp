// The metadata that ties weights, or a training state, to the vocabulary and the settings that they were trained with.
// Older files have less of it, and a tool that rewrites a file may drop it. What is absent is not checked.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "maskattn/files/safetensors_header.hpp"
#include "maskattn/layers/config.hpp"
#include "maskattn/layers/names.hpp"
#include "maskattn/text/settings.hpp"
#include "maskattn/tokenizers/vocabulary.hpp"

namespace maskattn::detail {

inline constexpr const char* fingerprint_key = "vocabulary_fingerprint";
inline constexpr const char* model_settings_key = "model_settings";
inline constexpr std::string_view file_checksum_prefix = "checksum:";  ///< Before the name of a vocabulary's file.

inline Metadata provenance_of(const ModelConfig& config, const Vocabulary& words) {
  Metadata metadata{{fingerprint_key, words.fingerprint()}};
  for (const auto& [name, bytes] : words.files()) metadata[concat(file_checksum_prefix, name)] = Checksum::of(bytes);
  Json settings = settings_to_json(config);
  for (const char* key : {"dropout", "attention_dropout", "inner_dropout"}) settings.erase(key);
  metadata[model_settings_key] = settings.dump();
  return metadata;
}

/// Throws unless `words`, which come from `folder`, are those that the file `holder` was trained with.
inline void check_vocabulary(const Metadata& metadata, const std::string& holder, const Vocabulary& words,
                             const std::filesystem::path& folder) {
  const auto expect = [&](bool same, const std::filesystem::path& path) {
    require(same, path.string(), ": not the vocabulary that ", holder,
            " was trained with. It is damaged, edited or replaced, so restore it from a copy");
  };
  bool has_checksums = false;
  for (const auto& [key, checksum] : metadata) {
    if (!key.starts_with(file_checksum_prefix)) continue;
    has_checksums = true;
    const std::string name = key.substr(file_checksum_prefix.size());
    expect(words.files().contains(name) && Checksum::of(words.files().at(name)) == checksum, folder / name);
  }
  if (has_checksums || !metadata.contains(fingerprint_key)) return;
  expect(metadata.at(fingerprint_key) == words.fingerprint(), words.family() ? folder : folder / own_vocabulary_file);
}

/// In words, each of the model's settings that is not what the file `holder` was trained with.
inline Names edited_settings(const Metadata& metadata, const std::string& holder, const ModelConfig& config) {
  if (!metadata.contains(model_settings_key)) return {};
  const Json trained = parse_json(metadata.at(model_settings_key), holder);
  const Json now = settings_to_json(config);
  Names edits;
  for (const auto& item : now.items()) {
    if (!trained.contains(item.key()) || trained[item.key()] == item.value()) continue;
    edits.push_back(concat("setting ", item.key(), " is ", shown(item.value()), ", but ", holder, " was trained with ",
                           shown(trained[item.key()])));
  }
  return edits;
}

}  // namespace maskattn::detail
