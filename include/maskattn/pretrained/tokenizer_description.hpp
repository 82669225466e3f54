// Works out what transformers would make of a tokenizer's files, and writes files that say just that.
#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/tokenizer_additions.hpp"
#include "maskattn/pretrained/tokenizer_classes.hpp"

namespace maskattn::detail {

/// transformers 4 follows tokenizer.json. The classes of 5 take only its pieces and its table of characters.
class TokenizerDescription {
 public:
  /// `size` is the model's number of tokens.
  TokenizerDescription(const TokenizerFolder& folder, int size)
      : file(file_of_pieces(folder)), json(read_pieces(folder, file, size)), named(folder, size) {
    folder.blaming(file, [&] { *ids = ids_of_pieces(json.at("model").at("vocab")); });
    added = AddedTokenList(folder, named, *ids, json["added_tokens"], file).in_order();
    folder.blaming(file, [&] { settle_steps(folder); });
    const bool is_bpe = sentencepiece_files.empty() && json["model"]["type"] == "BPE";
    const bool spares_bpe = is_bpe && folder.version == 5 && !folder.is_set(forces_clean_up);
    cleans_up_spaces = folder.is_set("clean_up_tokenization_spaces") && !spares_bpe;
  }

  /// One past the last id.
  Token end_of_ids() const {
    Token last = added.empty() ? 0 : added.back().id;
    for (const auto& [piece, id] : *ids) last = std::max(last, id);
    return last + 1;
  }

  /// The folder's files, with a tokenizer.json and a tokenizer_config.json that leave nothing to a class's defaults.
  /// So transformers 4 and 5 read them alike.
  FileContents complete_files(const TokenizerFolder& folder) const {
    FileContents files = folder.files;
    SortedJson config = complete_config(folder);
    if (folder.type == TokenizerClass::marian) {
      files[file] = json.at("model").at("vocab").dump();
    } else {
      SortedJson whole = json;
      whole["added_tokens"] = SortedJson::array();
      for (const AddedToken& token : added) {
        whole["added_tokens"].push_back(added_token_to_json(token));
        whole["added_tokens"].back()["id"] = token.id;
      }
      files["tokenizer.json"] = whole.dump();
      config["tokenizer_class"] = "PreTrainedTokenizerFast";
      config["model_input_names"] = {"input_ids", "attention_mask"};
      config.erase("add_prefix_space");  // Given it, T5's class in version 4 would build its own steps.
      if (is_byte_level(json.at("pre_tokenizer")))
        config["add_prefix_space"] = json["pre_tokenizer"]["add_prefix_space"];
      if (json.at("model").at("type") == "BPE") config[forces_clean_up] = cleans_up_spaces;
    }
    files["tokenizer_config.json"] = config.dump(2);
    return files;
  }

  std::string file;  ///< That the pieces come from.
  SortedJson json;   ///< As a tokenizer.json, but for its added tokens.
  SpecialTokens named;
  std::shared_ptr<PieceIds> ids = std::make_shared<PieceIds>();
  std::vector<AddedToken> added;  ///< By id.
  bool cleans_up_spaces = false;

  /// If SentencePiece does the work of the normalisers and the model: its files for the source and the target.
  std::vector<std::string> sentencepiece_files;

 private:
  static constexpr const char* forces_clean_up =
      "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output";

  static bool is_byte_level(const SortedJson& stage) { return stage.contains("type") && stage["type"] == "ByteLevel"; }

  const AddedToken& with_role(const std::string& role) const {
    const auto found = std::ranges::find(added, named.by_role.at(role).text, &AddedToken::text);
    require(found != added.end(), "the ", role, " is empty");
    return *found;
  }

  void settle_steps(const TokenizerFolder& folder) {
    SortedJson& model = json["model"];
    model.emplace("type", model["vocab"].is_array() ? "Unigram" : "BPE");
    const bool has_class = folder.type != TokenizerClass::generic;
    const bool follows_file = !has_class || (file == "tokenizer.json" && folder.version == 4 && !folder.is_plain_copy &&
                                             !converts_spiece_model(folder));
    const SortedJson built_in = steps_of_class(folder, follows_file);
    for (const auto& stage : built_in.items()) {
      if (!follows_file || !json.contains(stage.key())) json[stage.key()] = stage.value();
    }
    if (folder.version == 4 && is_byte_level(json["pre_tokenizer"])) {
      json["pre_tokenizer"]["add_prefix_space"] = folder.is_set("add_prefix_space");
    }
    if (follows_file || folder.type == TokenizerClass::marian) return;
    SortedJson bare{{"type", folder.type == TokenizerClass::t5 ? "Unigram" : "BPE"}};
    bare["vocab"] = std::move(model["vocab"]);
    if (folder.type == TokenizerClass::t5) bare["unk_id"] = folder.version == 5 ? SortedJson(2) : model.at("unk_id");
    if (folder.type == TokenizerClass::roberta) bare["merges"] = std::move(model.at("merges"));
    model = std::move(bare);
  }

  /// Either key makes transformers 4 pass over T5's tokenizer.json.
  static bool converts_spiece_model(const TokenizerFolder& folder) {
    return folder.type == TokenizerClass::t5 && folder.has("spiece.model") &&
           (folder.is_set("from_slow") || !folder.config.value("add_prefix_space", SortedJson()).is_null());
  }

  SortedJson steps_of_class(const TokenizerFolder& folder, bool follows_file) {
    SortedJson steps = class_steps::stages(nullptr, nullptr, nullptr);
    steps["post_processor"] = nullptr;
    if (folder.type == TokenizerClass::roberta) {
      steps = class_steps::roberta(folder.is_set("add_prefix_space"));
      steps["post_processor"] = class_steps::framing_with(with_role("cls_token"), with_role("sep_token"));
    } else if (folder.type != TokenizerClass::generic) {
      if (folder.type == TokenizerClass::marian) steps = leave_to_sentencepiece(folder, "source.spm", "target.spm");
      if (folder.type == TokenizerClass::t5 && !follows_file) steps = steps_of_t5(folder);
      steps["post_processor"] = class_steps::ending_with(with_role("eos_token"));
    }
    return steps;
  }

  SortedJson steps_of_t5(const TokenizerFolder& folder) {
    SortedJson map;
    for_each_step(json["normalizer"], "normalizers", [&](const std::string& type, const SortedJson& step) {
      if (type == "Precompiled" && map.is_null()) map = step;
    });
    if (folder.version == 5) return class_steps::t5(map);
    if (folder.is_plain_copy && file == "spiece.model") return leave_to_sentencepiece(folder, file, file);

    bool adds_space = true;
    if (folder.is_plain_copy) {
      for_each_step(json["pre_tokenizer"], "pretokenizers", [&](const std::string& /*type*/, const SortedJson& step) {
        adds_space = adds_space && step.value("prepend_scheme", "") != "never";
      });
    } else {
      adds_space = value_or(folder.config, "add_prefix_space", true);
      const bool legacy = value_or(folder.config, "legacy", true);
      const bool saved_by_slow_class = file == "spiece.model";
      if (!saved_by_slow_class || !adds_space || !legacy) return class_steps::converted_t5(map, adds_space, legacy);
    }
    for (AddedToken& token : added) token.normalized = false;
    return class_steps::sentencepiece(map, adds_space, added);
  }

  SortedJson leave_to_sentencepiece(const TokenizerFolder& folder, const std::string& source,
                                    const std::string& target) {
    sentencepiece_files = {source, target};
    return class_steps::stages(
        nullptr, nullptr, class_steps::sentencepiece_decoder(folder.version == 4 ? added : std::vector<AddedToken>()));
  }

  SortedJson complete_config(const TokenizerFolder& folder) const {
    SortedJson config = folder.config;
    for (const char* key :
         {"extra_special_tokens", "from_slow", "name_or_path", "special_tokens_map_file", "tokenizer_file"}) {
      config.erase(key);
    }
    config[followed_version_key] = folder.version;
    config["clean_up_tokenization_spaces"] = cleans_up_spaces;
    for (const auto& [role, token] : named.by_role) config[role] = token.text;
    SortedJson& others = config["additional_special_tokens"] = SortedJson::array();
    std::set<std::string> seen;
    for (const AddedToken& token : named.others) {
      if (seen.insert(token.text).second) others.push_back(token.text);
    }
    SortedJson& listed = config["added_tokens_decoder"] = SortedJson::object();
    for (const AddedToken& token : added) listed[std::to_string(token.id)] = added_token_to_json(token);
    return config;
  }
};

}  // namespace maskattn::detail
