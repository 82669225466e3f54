// Works out what transformers would make of a tokenizer's files, in the form of a tokenizer.json.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "maskattn/pretrained/tokenizer_additions.hpp"
#include "maskattn/pretrained/tokenizer_class_steps.hpp"

namespace maskattn::detail {

inline constexpr const char* forces_clean_up =
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output";

inline bool is_byte_level_step(const SortedJson& stage) {
  return stage.contains("type") && stage["type"] == "ByteLevel";
}

/// transformers 4 follows tokenizer.json. The classes of 5 take only its pieces, its table of characters, and in some
/// cases its post-processor.
class TokenizerDescription {
 public:
  /// `size` is the model's number of tokens.
  TokenizerDescription(const TokenizerFolder& folder, int size)
      : file(file_of_pieces(folder)), json(read_pieces(folder, file, size)), named(folder, size) {
    folder.blaming(file, [&] { ids = ids_of_pieces(json.at("model").at("vocab")); });
    added = AddedTokenList(folder, named, *ids, json["added_tokens"], file).in_order();
    folder.blaming(file, [&] { settle_steps(folder); });
    const bool is_bpe = sentencepiece_files.empty() && json["model"]["type"] == "BPE";
    const bool spares_bpe = is_bpe && folder.version == 5 && !folder.is_set(forces_clean_up);
    cleans_up_spaces = folder.is_set("clean_up_tokenization_spaces") && !spares_bpe;
  }

  /// One past the last id.
  Token end_of_ids() const {
    Token last = added.empty() ? 0 : added.back().id;
    ids->for_each([&](std::string_view /*piece*/, Token id) { last = std::max(last, id); });
    return last + 1;
  }

  std::string file;  ///< That the pieces come from.
  SortedJson json;   ///< As a tokenizer.json, but for its added tokens.
  SpecialTokens named;
  std::shared_ptr<const PieceIds> ids;
  std::vector<AddedToken> added;  ///< By id.
  bool cleans_up_spaces = false;

  /// If SentencePiece does the work of the normalisers and the model: its files for the source and the target.
  std::vector<std::string> sentencepiece_files;

 private:
  using enum TokenizerClass;

  const AddedToken& with_role(const std::string& role) const {
    const auto token = named.by_role.find(role);
    const auto found =
        token == named.by_role.end() ? added.end() : std::ranges::find(added, token->second.text, &AddedToken::text);
    require(found != added.end(), "the ", role, " is empty");
    return *found;
  }

  void settle_steps(const TokenizerFolder& folder) {
    SortedJson& model = json["model"];
    model.emplace("type", model["vocab"].is_array()                    ? "Unigram"
                          : model.contains("max_input_chars_per_word") ? "WordPiece"
                                                                       : "BPE");
    const bool follows_file = folder.type == generic || (file == "tokenizer.json" && folder.version == 4 &&
                                                         !folder.is_plain_copy && !converts_spiece_model(folder));
    const SortedJson built_in = steps_of_class(folder, follows_file);
    for (const auto& stage : built_in.items()) {
      if (!follows_file || !json.contains(stage.key())) json[stage.key()] = stage.value();
    }
    if (!follows_file || !json.contains("post_processor")) json["post_processor"] = post_processor_of_class(folder);
    if (folder.version == 4 && is_byte_level_step(json["pre_tokenizer"])) {
      json["pre_tokenizer"]["add_prefix_space"] = folder.is_set("add_prefix_space");
    }
    if (!follows_file && folder.type != marian) json["model"] = bare_model(folder, std::move(json["model"]));
  }

  /// Either key makes transformers 4 pass over T5's tokenizer.json.
  static bool converts_spiece_model(const TokenizerFolder& folder) {
    return folder.type == TokenizerClass::t5 && folder.has("spiece.model") &&
           (folder.is_set("from_slow") || !folder.config.value("add_prefix_space", SortedJson()).is_null());
  }

  /// The class's model, with the pieces and the merges of the `stored` one.
  SortedJson bare_model(const TokenizerFolder& folder, SortedJson stored) const {
    SortedJson model{{"type", model_of_class(folder.type)}};
    model["vocab"] = std::move(stored["vocab"]);
    if (model["type"] == "BPE") model["merges"] = std::move(stored.at("merges"));
    if (model["type"] == "WordPiece") {
      model.update({{"unk_token", with_role("unk_token").text},
                    {"continuing_subword_prefix", "##"},
                    {"max_input_chars_per_word", 100}});
    }
    if (folder.type == t5) model["unk_id"] = folder.version == 5 ? SortedJson(2) : stored.at("unk_id");
    if (folder.type == xlm_roberta) model["unk_id"] = 3;
    if (folder.type == llama) model.update({{"byte_fallback", true}, {"fuse_unk", true}});
    return model;
  }

  SortedJson steps_of_class(const TokenizerFolder& folder, bool follows_file) {
    const auto adds_space = [&](bool usually) { return value_or(folder.config, "add_prefix_space", usually); };
    switch (folder.type) {
      case roberta:
      case gpt2:
        return class_steps::gpt2(folder.is_set("add_prefix_space"));
      case qwen2:
        return class_steps::qwen2(adds_space(false));
      case llama:
        return class_steps::llama(adds_space(true), folder.is_set("legacy"));
      case bert:
      case mpnet:
        return class_steps::bert(folder.config);
      case xlm_roberta:
        return class_steps::t5(character_map(), adds_space(true));
      case marian:
        return leave_to_sentencepiece(folder, "source.spm", "target.spm");
      default:
        return follows_file ? class_steps::stages(nullptr, nullptr, nullptr) : steps_of_t5(folder);
    }
  }

  SortedJson post_processor_of_class(const TokenizerFolder& folder) const {
    using class_steps::framing;
    switch (folder.type) {
      case t5:
      case marian:
        return framing("A]", "A]B]", {}, with_role("eos_token"));
      case bert:
        return framing("[A]", "[A]1B]", with_role("cls_token"), with_role("sep_token"));
      case xlm_roberta:
        return framing("[A]", "[A]]B]", with_role("bos_token"), with_role("eos_token"));
      case mpnet:
        return class_steps::roberta_framing(with_role("cls_token"), with_role("sep_token"), true, false);
      case roberta:
        return class_steps::roberta_framing(with_role("cls_token"), with_role("sep_token"),
                                            value_or(folder.config, "trim_offsets", true),
                                            folder.is_set("add_prefix_space"));
      default:
        break;
    }
    if (file == "tokenizer.json") return json.value("post_processor", SortedJson());
    // Only without that file do these two settings count.
    const bool starts = folder.is_set("add_bos_token") && named.by_role.contains("bos_token");
    const bool ends = folder.is_set("add_eos_token") && named.by_role.contains("eos_token");
    const auto round = [&](char text) { return concat(starts ? "[" : "", text, ends ? "]" : ""); };
    return framing(round('A'), round('A') + '1' + round('B'), starts ? with_role("bos_token") : AddedToken(),
                   ends ? with_role("eos_token") : AddedToken());
  }

  SortedJson character_map() {
    SortedJson map;
    for_each_step(json["normalizer"], "normalizers", [&](const std::string& name, const SortedJson& step) {
      if (name == "Precompiled" && map.is_null()) map = step;
    });
    return map;
  }

  SortedJson steps_of_t5(const TokenizerFolder& folder) {
    const SortedJson map = character_map();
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
};

}  // namespace maskattn::detail
