// Writes a tokenizer's files so that they leave nothing to a class's defaults, and transformers 4 and 5 read them
// alike.
#pragma once

#include <set>
#include <string>

#include "maskattn/pretrained/tokenizer_description.hpp"

namespace maskattn::detail {

inline SortedJson complete_config(const TokenizerFolder& folder, const TokenizerDescription& description) {
  SortedJson config = folder.config;
  for (const char* key : {"add_bos_token", "add_eos_token", "extra_special_tokens", "from_slow", "name_or_path",
                          "special_tokens_map_file", "tokenizer_file"}) {
    config.erase(key);
  }
  config[followed_version_key] = folder.version;
  config["clean_up_tokenization_spaces"] = description.cleans_up_spaces;
  for (const auto& [role, token] : description.named.by_role) config[role] = token.text;
  SortedJson& others = config["additional_special_tokens"] = SortedJson::array();
  std::set<std::string> seen;
  for (const AddedToken& token : description.named.others) {
    if (seen.insert(token.text).second) others.push_back(token.text);
  }
  SortedJson& listed = config["added_tokens_decoder"] = SortedJson::object();
  for (const AddedToken& token : description.added) listed[std::to_string(token.id)] = added_token_to_json(token);
  return config;
}

/// Names the class that only follows tokenizer.json, and spells out what the former class implied.
inline void make_generic(SortedJson& config, const TokenizerFolder& folder, const TokenizerDescription& description) {
  config["tokenizer_class"] = "PreTrainedTokenizerFast";
  if (folder.is_for_seq2seq()) {
    config.erase("model_input_names");
    config.erase("add_prefix_space");  // Given it, T5's class in version 4 would build its own steps.
  }
  const bool has_types = folder.type == TokenizerClass::bert && folder.family != Subwords::distilbert;
  config.emplace("model_input_names", has_types ? SortedJson::array({"input_ids", "token_type_ids", "attention_mask"})
                                                : SortedJson::array({"input_ids", "attention_mask"}));
  if (folder.type == TokenizerClass::llama) config.emplace("padding_side", "left");
  const SortedJson& splitter = description.json.at("pre_tokenizer");
  // Version 4 sets this step's own flag from the key.
  if (is_byte_level_step(splitter)) config["add_prefix_space"] = splitter["add_prefix_space"];
  if (description.json.at("model").at("type") == "BPE") config[forces_clean_up] = description.cleans_up_spaces;
}

/// The folder's files, with a complete tokenizer.json and tokenizer_config.json.
inline FileContents complete_files(const TokenizerFolder& folder, const TokenizerDescription& description) {
  FileContents files = folder.files;
  SortedJson config = complete_config(folder, description);
  if (folder.type == TokenizerClass::marian) {
    files[description.file] = description.json.at("model").at("vocab").dump();
  } else {
    SortedJson whole = description.json;
    SortedJson& added = whole["added_tokens"] = SortedJson::array();
    for (const AddedToken& token : description.added) {
      added.push_back(added_token_to_json(token));
      added.back()["id"] = token.id;
    }
    files["tokenizer.json"] = whole.dump();
    make_generic(config, folder, description);
    if (!folder.is_for_seq2seq()) {
      for (const std::string& name : own_files_of(folder.type)) files.erase(name);  // Nothing would read them.
    }
  }
  files["tokenizer_config.json"] = config.dump(2);
  return files;
}

}  // namespace maskattn::detail
